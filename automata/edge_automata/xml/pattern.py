"""A pattern in XML Schema's dialect to IR. It matches whole texts, and `^` and `$` are letters."""

import re

from edge_automata import ir
from edge_automata.limits import LIMITS
from edge_automata.regex.bounds import QUANTIFIER, quantifier_bounds
from edge_automata.regex.scanner import Scanner, error_at
from edge_automata.xml import classes
from edge_automata.xml.classes import Class

_PROPERTY = re.compile(r"([pP])\{([^}]{1,80})\}")
_LITERALS = {"n": "\n", "r": "\r", "t": "\t", **{mark: mark for mark in "\\|.?*+(){}-[]^"}}
_DOT = ~classes.exactly((0x0A, 0x0A), (0x0D, 0x0D))


def parse_pattern(pattern: str) -> ir.Expr:
    """The place of a `GrammarError` is "column N"."""
    scanner = Scanner(pattern)
    expr = _branches(scanner, 0)
    if not scanner.done:
        raise error_at(scanner.at, "this ) closes no group; remove it, or write \\)")
    return expr


def _branches(scanner: Scanner, depth: int) -> ir.Expr:
    branches: list[list[ir.Expr]] = [[]]
    while not scanner.done and not scanner.sees(")"):
        if scanner.take("|"):
            branches.append([])
        else:
            branches[-1].append(_quantified(scanner, _atom(scanner, depth)))
    return ir.alt(*(ir.seq(*branch) for branch in branches))


def _quantified(scanner: Scanner, item: ir.Expr) -> ir.Expr:
    found = scanner.scan(QUANTIFIER)
    return ir.Repeat(item, *quantifier_bounds(found)) if found else item


def _atom(scanner: Scanner, depth: int) -> ir.Expr:
    start = scanner.at
    if scanner.take("("):
        if depth >= LIMITS.nesting:
            raise error_at(start, f"groups nest more than {LIMITS.nesting} deep; flatten them")
        group = _branches(scanner, depth + 1)
        if not scanner.take(")"):
            raise error_at(start, "this group is never closed; add ), or write \\(")
        return group
    if (mark := scanner.pattern[start]) in "*+?{]":
        raise error_at(start, f"this {mark} is out of place; write \\{mark} for the character")
    if scanner.take("["):
        members = _class(scanner)
    else:
        members = _DOT if scanner.take(".") else _as_class(_member(scanner))
    return ir.Chars(scanner.counted(members.surely, start))


def _class(scanner: Scanner) -> Class:
    """The set that follows an opening bracket."""
    start = scanner.at - 1
    negated = scanner.take("^")
    members = []
    while not (scanner.done or scanner.sees("]") or scanner.sees("-[")):
        members.append(_range(scanner))
    found = ~classes.union(*members) if negated else classes.union(*members)
    if scanner.take("-["):
        found -= _class(scanner)
    if not members or not scanner.take("]"):
        raise error_at(start, "this class is empty or never closed; write \\[ for a bracket")
    return found


def _range(scanner: Scanner) -> Class:
    start = scanner.at
    low = _member(scanner)
    if any(map(scanner.sees, ("-]", "-[", "--["))) or not scanner.take("-") or scanner.done:
        return _as_class(low)
    high = _member(scanner)
    if isinstance(low, Class) or isinstance(high, Class):
        return classes.union(*map(_as_class, (low, ord("-"), high)))  # as in [\w-.]
    if low > high:
        raise error_at(start, "this range runs backwards; swap its ends, or write \\-")
    return classes.exactly((low, high))


def _member(scanner: Scanner) -> int | Class:
    start = scanner.at
    if not scanner.take("\\"):
        return ord(scanner.next())
    if found := scanner.scan(_PROPERTY):
        if (members := classes.named(found[2])) is None:
            raise error_at(start, f"{found[0]} is not supported; write its range of characters")
        return members if found[1] == "p" else ~members
    letter = scanner.next()
    if letter in _LITERALS:
        return ord(_LITERALS[letter])
    if letter and letter in "dwsicDWSIC":
        members = classes.escaped(letter.lower())
        return members if letter.islower() else ~members
    raise error_at(start, f"\\{letter} is no escape of XML Schema; write the character itself")


def _as_class(member: int | Class) -> Class:
    return classes.exactly((member, member)) if isinstance(member, int) else member
