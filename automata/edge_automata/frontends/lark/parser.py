"""Parses a Lark grammar by recursive descent, and applies its directives.

What only shapes a parse tree is read and dropped: `?` and `!` before a rule, aliases, priorities
and captures.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, TypeVar

from edge_automata.errors import GrammarError
from edge_automata.frontends.lark.scanner import (
    Lexeme,
    decode_string,
    join_surrogates,
    scan_lexemes,
)
from edge_automata.frontends.lark.syntax import (
    Definition,
    InlineSchema,
    Item,
    LarkGrammar,
    Name,
    Operation,
    Pattern,
    Repetition,
    SpecialToken,
    String,
    Substring,
    is_terminal_name,
)
from edge_automata.frontends.regex.scanner import OPERATORS, RepeatBounds, parse_repeat_bounds
from edge_automata.frontends.specs import JsonSchema
from edge_automata.frontends.strict_json import parse_json
from edge_automata.limits import LIMITS

_T = TypeVar("_T")

_DECIMAL = r"(?:[0-9]+\.[0-9]*|\.[0-9]+)"
_EXPONENT = "(?:[eE][+-]?[0-9]+)"
_FLOAT = f"(?:{_DECIMAL}{_EXPONENT}?|[0-9]+{_EXPONENT})"
_NUMBER = f"(?:{_DECIMAL}|[0-9]+){_EXPONENT}?"
_LIBRARY = {
    "common.DIGIT": "[0-9]",
    "common.HEXDIGIT": "[0-9a-fA-F]",
    "common.INT": "[0-9]+",
    "common.SIGNED_INT": "[+-]?[0-9]+",
    "common.DECIMAL": _DECIMAL,
    "common._EXP": _EXPONENT,
    "common.FLOAT": _FLOAT,
    "common.SIGNED_FLOAT": f"[+-]?{_FLOAT}",
    "common.NUMBER": _NUMBER,
    "common.SIGNED_NUMBER": f"[+-]?{_NUMBER}",
    "common.ESCAPED_STRING": r'"(?:[^"\\\n]|\\[^\n])*"',
    "common.LCASE_LETTER": "[a-z]",
    "common.UCASE_LETTER": "[A-Z]",
    "common.LETTER": "[A-Za-z]",
    "common.WORD": "[A-Za-z]+",
    "common.CNAME": "[A-Za-z_][A-Za-z0-9_]*",
    "common.WS_INLINE": r"[ \t]+",
    "common.WS": r"[ \t\n\f\r]+",
    "common.CR": r"\r",
    "common.LF": r"\n",
    "common.NEWLINE": r"(?:\r?\n)+",
    "common.SH_COMMENT": r"#[^\n]*",
    "common.CPP_COMMENT": r"//[^\n]*",
    "common.C_COMMENT": r"/\*(?:[^*]|\*+[^*/])*\*+/",
    "common.SQL_COMMENT": r"--[^\n]*",
    "unicode.WS_INLINE": r"[ \t\xa0]+",
    "unicode.WS": r"[ \t\n\f\r\xa0]+",
}
"""The terminals that `%import` knows, which match what those of the lark library do."""

_HARMLESS_OPTIONS = ("no_forcing", "allow_invalid_utf8", "allow_initial_skip")
_OPTION_REMEDIES = {
    "stop": "write suffix=, which keeps the closing text in the answer",
    "max_tokens": "bound the characters instead, as in /.{0,200}/",
    "temperature": "set the temperature of the request instead",
}
_CHUNKS = {
    "substring_words": re.compile(r"\s+|\w+|[^\s\w]+"),
    "substring_chars": re.compile("(?s)."),
}
_ITEM_STARTS = ("name", "string", "regex", "special", "json", "(", "[", "~")
_DEFINITION_FORM = "a definition is written name: ..., with a rule's name in lower case"


def parse_lark(source: str) -> LarkGrammar:
    """Returns the tree of a grammar, or raises a GrammarError that explains the syntax error."""
    return _LarkParser(source).parse()


class _LarkParser:
    def __init__(self, source: str) -> None:
        self._lexemes: list[Lexeme] = []
        for lexeme in scan_lexemes(source):
            # A line that starts with | continues the one before it.
            while lexeme.kind == "|" and self._lexemes and self._lexemes[-1].kind == "newline":
                self._lexemes.pop()
            self._lexemes.append(lexeme)
        self._at = 0
        self._grammar = LarkGrammar()
        self._open: list[Lexeme] = []
        """The brackets that are open. A line does not end within them."""

    def parse(self) -> LarkGrammar:
        while not self._take("end"):
            if self._take("newline"):
                continue
            if directive := self._take("directive", "json"):
                self._parse_directive(directive)
            else:
                self._define(*self._parse_definition())
            if (stray := self._peek()).kind not in ("newline", "end"):
                raise _explain_stray(stray)
        return self._grammar

    def _peek(self) -> Lexeme:
        while self._open and self._lexemes[self._at].kind == "newline":
            self._at += 1
        return self._lexemes[self._at]

    def _take(self, *kinds: str) -> Lexeme | None:
        if (lexeme := self._peek()).kind not in kinds:
            return None
        self._at += 1
        return lexeme

    def _expect(self, kind: str, reason: str) -> Lexeme:
        if lexeme := self._take(kind):
            return lexeme
        raise GrammarError(reason, self._peek().place)

    def _parse_enclosed(self, opening: Lexeme, parse: Callable[[], _T]) -> _T:
        if len(self._open) >= LIMITS.nesting:
            reason = f"groups nest more than {LIMITS.nesting} deep; move a part to its own rule"
            raise GrammarError(reason, opening.place)
        self._open.append(opening)
        parsed = parse()
        closing = {"(": ")", "[": "]", "{": "}"}[opening.kind]
        if not self._take(closing):
            if self._peek().kind not in ("end", ":", "directive", ")", "]", "}"):
                raise _explain_stray(self._peek())
            raise GrammarError(f"this {opening.kind} is never closed; add {closing}", opening.place)
        self._open.pop()
        return parsed

    def _parse_list(self, opening: str, parse: Callable[[], _T]) -> list[_T]:
        """Parses items between commas, if the bracket `opening` comes next."""

        def parse_items() -> list[_T]:
            items = [parse()]
            while self._take(","):
                items.append(parse())
            return items

        bracket = self._take(opening)
        return self._parse_enclosed(bracket, parse_items) if bracket else []

    def _parse_name(self) -> str:
        return self._expect("name", "a name is missing here; add one").text

    def _define(self, name: str, definition: Definition) -> None:
        earlier = self._grammar.definitions.setdefault(name, definition)
        if earlier.body != definition.body:
            reason = f"{name} is already defined at {earlier.place}; join the two with |"
            raise GrammarError(f"{reason}, or rename one", definition.place)

    def _parse_directive(self, directive: Lexeme) -> None:
        definitions = self._grammar.definitions
        if directive.text == "%ignore":
            self._grammar.ignored.append(self._parse_alternatives())
        elif directive.text == "%import":
            self._parse_import(directive.place)
        elif directive.text in ("%override", "%extend"):
            name, new = self._parse_definition()
            if name not in definitions:
                reason = f"{name} is not defined above; remove {directive.text}"
                raise GrammarError(reason, new.place)
            joined = Operation("|", (definitions[name].body, new.body), new.place)
            definitions[name] = replace(new, body=joined) if directive.text == "%extend" else new
        elif directive.text.startswith("%llguidance"):
            for option, value in _read_object(directive).items():
                if option == "ignore_once":
                    self._grammar.ignore_once = bool(value)
                elif option not in _HARMLESS_OPTIONS:
                    reason = f"the option {option!r:.80} is unknown; remove it"
                    raise GrammarError(reason, directive.place)
        elif directive.text == "%declare":
            reason = "a declared terminal has no pattern to enforce; define it as NAME: ..."
            raise GrammarError(reason, directive.place)
        else:
            raise _explain_stray(directive)

    def _parse_import(self, place: str) -> None:
        path = "." if self._take(".") else ""
        path += self._parse_name()
        while self._take("."):
            path += f".{self._parse_name()}"
        imports = {name: f"{path}.{name}" for name in self._parse_list("(", self._parse_name)}
        if not imports:
            imports[self._parse_name() if self._take("->") else path.rpartition(".")[2]] = path
        for name, origin in imports.items():
            if origin not in _LIBRARY:
                raise GrammarError(
                    f"{origin} cannot be imported; copy its definition in, or import a terminal "
                    "of common, such as common.INT",
                    place,
                )
            self._define(name, Definition(Pattern(_LIBRARY[origin], "", place), place))

    def _parse_definition(self) -> tuple[str, Definition]:
        while self._take("?", "!"):
            pass
        name = self._expect("name", _DEFINITION_FORM)
        parameters = self._parse_list("{", self._parse_name)
        options = dict(self._parse_list("[", self._parse_option))
        if self._take("."):
            self._expect("number", "a priority is a whole number, as in NAME.2")
        self._expect(":", _DEFINITION_FORM)
        if is_terminal_name(name.text) and (parameters or options):
            reason = "a terminal takes no parameters or options; name it in lower case"
            raise GrammarError(reason, name.place)
        body = self._parse_alternatives()
        if suffix := options.get("suffix"):
            body = Operation("", (body, suffix), body.place)
        is_lazy = "lazy" in options or bool(suffix)
        return name.text, Definition(body, name.place, tuple(parameters), is_lazy)

    def _parse_option(self) -> tuple[str, Item | None]:
        place, name = self._peek().place, self._parse_name()
        if name not in ("lazy", "suffix", "capture", "stop_capture"):
            remedy = _OPTION_REMEDIES.get(name, "use lazy, suffix or capture")
            raise GrammarError(f"the option {name} cannot be enforced; {remedy}", place)
        if name == "suffix" and self._peek().kind != "=":
            raise GrammarError('a suffix is written suffix="..."', place)
        return name, self._parse_atom() if self._take("=") else None

    def _parse_alternatives(self) -> Item:
        branches: list[Item] = []
        while not branches or self._take("|"):
            operands: list[Item] = []
            while not operands or self._take("&"):
                place, items = self._peek().place, []
                while self._peek().kind in _ITEM_STARTS:
                    items.append(self._parse_repetition())
                operands.append(_join("", items) if items else String("", place))
            branches.append(_join("&", operands))
            if self._take("->"):
                self._parse_name()
        return _join("|", branches)

    def _parse_repetition(self) -> Item:
        tilde = self._take("~")
        item = self._parse_atom()
        if tilde:
            item = Operation("~", (item,), tilde.place)
        bounds = self._parse_bounds()
        return Repetition(item, *bounds, item.place) if bounds else item

    def _parse_bounds(self) -> RepeatBounds | None:
        place = self._peek().place
        if operator := self._take(*OPERATORS):
            return OPERATORS[operator.text]
        if count := self._take("count"):
            least, comma, most = "".join(count.text[1:-1].split()).partition(",")
            return parse_repeat_bounds(least or "0", most if comma else least, place)
        if self._peek().kind != "~" or self._lexemes[self._at + 1].kind != "number":
            return None
        self._take("~")
        form = "a count is written ~n or ~m..n, and is not negative"
        least = self._expect("number", form).text
        most = self._expect("number", form).text if self._take("..") else least
        if least.startswith("-"):
            raise GrammarError(form, place)
        return parse_repeat_bounds(least, most, place)

    def _parse_atom(self) -> Item:
        place = self._peek().place
        if bracket := self._take("(", "["):
            inner = self._parse_enclosed(bracket, self._parse_alternatives)
            return inner if bracket.kind == "(" else Repetition(inner, 0, 1, place)
        if name := self._take("name"):
            return Name(name.text, tuple(self._parse_list("{", self._parse_alternatives)), place)
        if string := self._take("string"):
            return self._parse_string(string)
        if regex := self._take("regex"):
            pattern, _, flags = regex.text[1:].rpartition("/")
            return Pattern(pattern, flags, place)
        if special := self._take("special"):
            return SpecialToken(special.text, place)
        directive = self._expect("json", "an item is missing here; add a name, a string or a regex")
        if directive.text.startswith("%regex"):
            return _read_substring(directive)
        if not directive.text.startswith("%json"):
            raise _explain_stray(directive)
        self._grammar.schemas.append(schema := _read_schema(directive))
        return schema

    def _parse_string(self, string: Lexeme) -> Item:
        text, place = decode_string(string), string.place
        if self._take(".."):
            form = 'a range is written "a".."z", from one character up to another'
            last = decode_string(self._expect("string", form))
            if len(text) != 1 or len(last) != 1 or text > last:
                raise GrammarError(form, place)
            return Pattern(f"[\\u{{{ord(text):x}}}-\\u{{{ord(last):x}}}]", "", place)
        ignores_case = string.text.endswith("i")
        return Pattern(re.escape(text), "i", place) if ignores_case else String(text, place)


def _join(operator: Literal["", "|", "&"], items: list[Item]) -> Item:
    return items[0] if len(items) == 1 else Operation(operator, tuple(items), items[0].place)


def _explain_stray(lexeme: Lexeme) -> GrammarError:
    shown = lexeme.text.split()[0][:40]
    if lexeme.kind == "directive":
        reason = f"{shown} is not supported here; an item may be %json or %regex, and a line may "
        reason += "start with %import, %ignore, %override, %extend or %llguidance"
    elif lexeme.kind in (")", "]", "}"):
        reason = f"this {shown} closes nothing; remove it"
    elif lexeme.kind in (*OPERATORS, "count"):
        reason = f"{shown} has nothing to repeat; put it after an item, or a group in parentheses"
    elif lexeme.kind == ":":
        reason = "a definition takes a line of its own; start a new line before its name"
    else:
        reason = f"{shown} is not allowed here; put text in double quotes, and a class in /.../"
    return GrammarError(reason, lexeme.place)


def _read_object(directive: Lexeme) -> dict[str, Any]:
    try:
        value = parse_json(re.sub(r"^%\w+", "", directive.text))
    except GrammarError as error:
        raise GrammarError(error.reason, directive.place) from None
    if not isinstance(value, dict):
        raise GrammarError("this directive takes a JSON object; write {...}", directive.place)
    return value


def _read_schema(directive: Lexeme) -> InlineSchema:
    """White space is flexible, as in llguidance, unless `x-guidance` turns that off."""
    schema = _read_object(directive)
    options = schema.get("x-guidance", {})
    if options not in ({}, {"whitespace_flexible": True}, {"whitespace_flexible": False}):
        reason = "only whitespace_flexible is supported in x-guidance; remove the rest"
        raise GrammarError(reason, directive.place)
    is_flexible = options.get("whitespace_flexible", True)
    return InlineSchema(
        JsonSchema(schema, "flexible" if is_flexible else "compact"), directive.place
    )


def _read_substring(directive: Lexeme) -> Substring:
    match [*_read_object(directive).items()]:
        case [("substring_chunks", list(chunks))] if all(isinstance(it, str) for it in chunks):
            pass
        case [(key, str(text))] if key in _CHUNKS:
            chunks = _CHUNKS[key].findall(text)
        case _:
            raise GrammarError(
                "%regex takes one of substring_chunks, a list of strings, and substring_words or "
                "substring_chars, a string",
                directive.place,
            )
    return Substring(tuple(join_surrogates(it, directive.place) for it in chunks), directive.place)
