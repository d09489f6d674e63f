"""Random rules over a few characters, and their languages worked out by plain set arithmetic."""

import json
from itertools import product

from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from edge_automata import Vocabulary, ir

CHARS = "ab,é"


def toy_vocabulary(folder):
    """Has a token for every run of up to three bytes, so that tokens cross every boundary."""
    level = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    shown = level.pre_tokenize_str(CHARS)[0][0]
    pieces = ["".join(run) for size in (1, 2, 3) for run in product(shown, repeat=size)]
    pieces += ["abab", "aaaaa", "a,b,a"]
    tokenizer = Tokenizer(models.BPE({piece: i for i, piece in enumerate(pieces)}, []))
    tokenizer.pre_tokenizer, tokenizer.decoder = level, decoders.ByteLevel()
    tokenizer.add_special_tokens(["<end>", "<mark>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": "<end>"}))
    return Vocabulary.load(folder)


def random_expr(rng, depth, callees=(), loops=False):
    kind = rng.choice(["text", "chars", *["call"] * 2 * bool(callees), *["deep"] * 2 * depth])
    if kind == "text":
        return ir.Text("".join(rng.choices(CHARS, k=rng.randrange(3))))
    if kind == "chars":
        return ir.Chars(tuple(sorted((ord(c), ord(c)) for c in rng.sample(CHARS, 2))))
    if kind == "call":
        return ir.Call(rng.choice(callees))
    items = [random_expr(rng, depth - 1, callees, loops) for _ in range(2)]
    least = rng.randrange(2)
    repeat = ir.Repeat(items[0], least, rng.choice([least + 1, *[None] * loops]))
    return rng.choice([ir.seq(*items), ir.alt(*items), repeat])


def random_finite_rule(rng):
    """Returns the root of plain, counted and distinct rules that call each other acyclically."""
    rules = []
    for _ in range(rng.randrange(1, 4)):
        kind = rng.choice(["plain", "counted", "periodic", "distinct", "unordered"])
        head, tail = random_expr(rng, 0, rules), random_expr(rng, 0, rules)
        least = rng.randrange(3)
        most = least + rng.randrange(2)
        if kind == "plain":
            rule = ir.Rule(random_expr(rng, 2, rules))
        elif kind == "counted":
            item = ir.Rule(ir.seq(ir.Text(rng.choice(CHARS)), random_expr(rng, 1, rules[:1])))
            body = ir.seq(head, ir.Repeat(ir.seq(ir.Call(item), ir.Tick())), tail)
            rule = ir.Rule(body, "", least, most)
        elif kind == "periodic":
            runs = ["".join(rng.choices(CHARS, k=rng.randrange(2, 4))) for _ in range(2)]
            ticked = [ir.seq(*(ir.seq(ir.Text(c), ir.Tick()) for c in run)) for run in runs]
            rule = ir.Rule(ir.Repeat(ir.alt(*ticked)), "", 2 * least, 2 * most + 1)
        elif kind == "unordered":
            keys = [ir.Call(ir.Rule(ir.Text(key), distinct=True)) for key in ("a", "ab", "é")]
            ticked = rng.randrange(4)
            keys[:ticked] = [ir.seq(key, ir.Tick()) for key in keys[:ticked]]
            values = [ir.EMPTY] * 5 + [ir.Call(ir.Rule(ir.NOTHING))]
            member = ir.alt(*(ir.seq(key, rng.choice(values)) for key in keys))
            comma = rng.choice([ir.Text(","), ir.Call(ir.Rule(ir.Text(",")))])
            rule = ir.Rule(ir.seq(member, ir.Repeat(ir.seq(comma, member)), tail), least=least)
        else:
            words = {"".join(rng.choices("abé", k=rng.randrange(1, 3))) for _ in range(3)}
            word = ir.Call(ir.Rule(ir.Alt(tuple(map(ir.Text, sorted(words)))), distinct=True))
            comma = ir.Text(rng.choice([",", ""]))
            if rng.random() < 0.5:
                rule = ir.Rule(ir.seq(word, ir.Repeat(ir.seq(comma, word)), tail))
            else:
                rule = ir.Rule(ir.Repeat(ir.seq(word, ir.Tick(), comma)), "", least, most + 1)
        rules.append(rule)
    return rules[-1]


def random_recursive_rules(rng):
    """Returns rules with left recursion, ambiguity, empty rules and rules that never end."""
    rules = [ir.Rule() for _ in range(rng.randrange(1, 4))]
    for rule in rules:
        rule.body = ir.alt(random_expr(rng, 2, rules, True), random_expr(rng, 1, rules))
    return rules


class TooLarge(Exception):
    pass


def finite_language(rule):
    return _language(rule, finite_language, 10**6)


def short_texts(rules, longest):
    """Returns the texts of the first rule up to a length, as a least fixed point."""
    languages = {rule: set() for rule in rules}
    while True:
        grown = {rule: _language(rule, languages.get, longest) for rule in rules}
        if grown == languages:
            return languages[rules[0]]
        languages = grown


def _language(rule, language_of, longest):
    most = 10**6 if rule.most is None else rule.most

    def joined(heads, tails):
        if len(heads) * len(tails) > 40_000:
            raise TooLarge
        return {
            (a + b, m + n, used | more)
            for a, m, used in heads
            for b, n, more in tails
            if len(a + b) <= longest and m + n <= most and not used & more
        }

    def runs(expr):
        """Returns each text, with its count and the distinct texts that it uses."""
        empty = {("", 0, frozenset())}
        match expr:
            case ir.Text(text):
                return {(text, 0, frozenset())}
            case ir.Chars(ranges):
                return {(chr(low), 0, frozenset()) for low, _ in ranges}
            case ir.Tick():
                return {("", 1, frozenset())}
            case ir.Call(callee):
                return {(t, 0, frozenset([t] * callee.distinct)) for t in language_of(callee)}
            case ir.Alt(items):
                return set().union(*map(runs, items))
            case ir.Seq(items):
                for item in items:
                    empty = joined(empty, runs(item))
                return empty
            case ir.Repeat(item, least, copies):
                item, current, found = runs(item), empty, set()
                for count in range(12 if copies is None else copies + 1):
                    found |= current if count >= least else set()
                    current = joined(current, item)
                return found

    return {text for text, ticks, _ in runs(rule.body) if ticks >= rule.least}
