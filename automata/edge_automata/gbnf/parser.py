"""GBNF text to lark's syntax tree.

A rule runs until the next `name ::=`. That reads every file of llama.cpp's alike, where a rule
ends with its line, and also lets a rule go on over several lines without brackets.
"""

import re
from functools import cache

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from edge_automata.automaton.work import pass_time
from edge_automata.errors import GrammarError
from edge_automata.limits import LIMITS

_GBNF = r"""
start: definition*
definition: HEAD "::=" alternatives
alternatives: sequence ("|" sequence)*
sequence: term*
term: (NAME | STRING | CLASS | DOT | TOKEN | group) (OPERATOR | COUNT)*
group: OPEN alternatives ")"

HEAD.2: /[a-zA-Z0-9_-]+(?=\s*::=)/
NAME: /[a-zA-Z0-9_-]+/
STRING: /"[^"\\]*(\\.[^"\\]*)*"/s
CLASS: /\[[^\]\\]*(\\.[^\]\\]*)*\]/s
DOT: "."
TOKEN: /!?<[^>\n\ud800-\udfff]+>/
OPEN: "("
OPERATOR: /[*+?]/
COUNT: /\{\s*[0-9]+\s*(,\s*([0-9]+\s*)?)?\}/

%ignore /[ \t\n\ufeff]+/
%ignore /#[^\n]*/
"""

_TOKEN_STEPS = 10
_RULE_FORM = "a rule is written name ::= ..., with a name of letters, digits and hyphens"
_STRAY_CHARACTERS = {
    '"': 'this string is never closed; add "',
    "[": "this class is never closed; add ]",
    "<": 'this token is never closed; add >, or write "<" for the character',
    "{": "a count is written {m}, {m,} or {m,n}",
    "'": "GBNF has no single-quoted strings; use double quotes",
    ":": _RULE_FORM,
    "=": _RULE_FORM,
}


def parse_definitions(source: str) -> Tree[Token]:
    source = re.sub(r"\r\n?", "\n", source)
    parser = _lark().parse_interactive(source)
    groups: list[Token] = []
    runaway: Token | None = None
    try:
        for token in parser.iter_parse():
            pass_time(_TOKEN_STEPS)
            if token.type == "OPEN":
                groups.append(token)
                check_depth(len(groups), token)
            elif token.type == "RPAR" and groups:
                groups.pop()
            elif token.type in ("STRING", "CLASS") and "\n" in token:
                runaway = runaway or token
        tree: Tree[Token] = parser.feed_eof()  # type: ignore[no-untyped-call]
    except UnexpectedCharacters as error:
        fallback = f"{error.char!r} means nothing here; put literal text in double quotes"
        reason = _STRAY_CHARACTERS.get(error.char, fallback)
        place = f"line {error.line}, column {error.column}"
    except UnexpectedToken as error:
        reason, place = _misplaced(error, groups)
    else:
        return tree
    # A literal that lacks its end swallows lines, and the fault shows only further down.
    if runaway:
        reason += f" (or close the literal at {place_of(runaway)}, which runs past its line)"
    raise GrammarError(reason, place)


def check_depth(depth: int, token: Token) -> None:
    if depth > LIMITS.nesting:
        raise GrammarError(
            f"groups and repeats nest more than {LIMITS.nesting} deep; give a part a rule",
            place_of(token),
        )


def place_of(token: Token) -> str:
    return f"line {token.line}, column {token.column}"


@cache
def _lark() -> Lark:
    return Lark(_GBNF, parser="lalr", lexer="basic")


def _misplaced(error: UnexpectedToken, groups: list[Token]) -> tuple[str, str]:
    token = error.token
    if token.type in ("HEAD", "$END") and groups:
        return "this group is never closed; add )", place_of(groups[-1])
    if token.type == "RPAR":
        return "this ) closes no group; remove it", place_of(token)
    if token.type in ("OPERATOR", "COUNT"):
        return f"{token[:20]} has nothing to repeat; put it after an item", place_of(token)
    return _RULE_FORM, place_of(token)
