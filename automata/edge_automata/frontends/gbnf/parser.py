"""Parses GBNF text into a lark syntax tree.

A rule extends to the next `name ::=`. In llama.cpp a rule ends with its line. Every grammar that is
valid there means the same here, and a rule may also span lines without parentheses. XGrammar's
lookahead assertions, macros and dotted names are read too.
"""

import re
from functools import cache

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from edge_automata.errors import GrammarError
from edge_automata.fsm.compile_budget import poll_interrupt
from edge_automata.limits import LIMITS

_GBNF_GRAMMAR = r"""
start: definition*
definition: HEAD "::=" alternatives [LOOKAHEAD alternatives ")"]
alternatives: sequence ("|" sequence)*
sequence: term*
term: (NAME | STRING | CLASS | DOT | TOKEN | group | macro) (OPERATOR | COUNT)*
group: OPEN alternatives ")"
macro: MACRO _arguments? ")"
_arguments: (_value | option) ("," (_value | option))* ","?
option: NAME "=" _value
_value: NAME | STRING | tuple
tuple: OPEN _arguments? ")"

MACRO.2: /(?:MACRO_NAMES)\(/
HEAD.2: /[a-zA-Z0-9_-]+(\.[a-zA-Z0-9_-]+)*(?=\s*::=)/
NAME: /[a-zA-Z0-9_-]+(\.[a-zA-Z0-9_-]+)*/
STRING: /"[^"\\]*(\\.[^"\\]*)*"/s
CLASS: /\[[^\]\\]*(\\.[^\]\\]*)*\]/s
DOT: "."
TOKEN: /!?<[^>\n\ud800-\udfff]+>/
OPEN: "("
LOOKAHEAD: "(="
OPERATOR: /[*+?]/
COUNT: /\{\s*[0-9]+\s*(,\s*(([0-9]+|-1)\s*)?)?\}/

%ignore /[ \t\n\ufeff]+/
%ignore /#[^\n]*/
"""

_MACROS = ("TagDispatch", "Token", "Regex", "ExcludeToken", "TokenTagDispatch", "Substring")
_TOKEN_STEPS = 10
_RULE_FORM = "a rule is written name ::= ..., with a name of letters, digits and hyphens"
_STRAY_CHARACTERS = {
    '"': 'this string is never closed; add "',
    "[": "this class is never closed; add ]",
    "<": 'this token is never closed; add >, or write "<" for the character',
    "{": "a count is written {m}, {m,} or {m,n}",
    "'": "GBNF has no single-quoted strings; use double quotes",
    ":": _RULE_FORM,
}


def parse_definitions(source: str) -> Tree[Token]:
    """Returns the tree of a grammar, or raises a GrammarError that explains the syntax error."""
    source = re.sub(r"\r\n?", "\n", source)
    # In llama.cpp, a macro's name is free for a rule.
    macros = tuple(name for name in _MACROS if not re.search(rf"(?<![\w.-]){name}\s*::=", source))
    parser = _build_parser(macros).parse_interactive(source)
    groups: list[Token] = []
    multiline: Token | None = None
    try:
        for token in parser.iter_parse():
            poll_interrupt(_TOKEN_STEPS)
            if token.type in ("OPEN", "LOOKAHEAD", "MACRO"):
                groups.append(token)
                check_depth(len(groups), token)
            elif token.type == "RPAR" and groups:
                groups.pop()
            elif token.type in ("STRING", "CLASS") and "\n" in token:
                multiline = multiline or token
        tree: Tree[Token] = parser.feed_eof()  # type: ignore[no-untyped-call]
    except UnexpectedCharacters as error:
        fallback = f"{error.char!r} is not allowed here; put literal text in double quotes"
        reason = _STRAY_CHARACTERS.get(error.char, fallback)
        place = f"line {error.line}, column {error.column}"
    except UnexpectedToken as error:
        reason, place = _explain_unexpected(error, groups)
    else:
        return tree
    # An unclosed literal swallows the following lines, so the error appears further down.
    if multiline:
        reason += f" (or close the literal at {format_place(multiline)}, which spans several lines)"
    raise GrammarError(reason, place)


def check_depth(depth: int, token: Token) -> None:
    """Raises at `token` if `depth` is over the nesting limit."""
    if depth > LIMITS.nesting:
        raise GrammarError(
            f"groups and repeats nest more than {LIMITS.nesting} deep; move a part to its own rule",
            format_place(token),
        )


def format_place(token: Token) -> str:
    return f"line {token.line}, column {token.column}"


@cache
def _build_parser(macros: tuple[str, ...]) -> Lark:
    grammar = _GBNF_GRAMMAR.replace("MACRO_NAMES", "|".join(macros) or "(?!)")
    return Lark(grammar, parser="lalr", lexer="basic")


def _explain_unexpected(error: UnexpectedToken, groups: list[Token]) -> tuple[str, str]:
    """Returns the reason and the place for an unexpected token. `groups` are the open groups."""
    token = error.token
    if token.type in ("HEAD", "$END") and groups:
        return "this group is never closed; add )", format_place(groups[-1])
    if token.type == "RPAR":
        return "this ) closes no group; remove it", format_place(token)
    if token.type in ("OPERATOR", "COUNT"):
        return f"{token[:20]} has nothing to repeat; put it after an item", format_place(token)
    if token.type == "LOOKAHEAD":
        return "a lookahead assertion comes once, at the end of a rule; move it", format_place(
            token
        )
    if token.type == "COMMA":
        return "',' is not allowed here; put literal text in double quotes", format_place(token)
    return _RULE_FORM, format_place(token)
