"""Writes the table of Unicode properties that patterns use.

    python scripts/unicode_table.py /usr/share/unicode

The folder holds the Unicode Character Database, as in UCD.zip or Debian's unicode-data. The table
maps each set's names to the gaps between the successive bounds of its inclusive ranges.
"""

import argparse
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from edge_automata.ranges import merge

TABLE = Path(__file__).parents[1] / "automata/edge_automata/frontends/regex/unicode.json"
ALL_CODE_POINTS = range(0x110000)
VERSIONS = ("13.0", "15.0")
"""The oldest versions of Unicode that the engines in regex/dialects.py were built with."""

BINARY_FILES = (
    "PropList.txt",
    "DerivedCoreProperties.txt",
    "DerivedNormalizationProps.txt",
    "emoji/emoji-data.txt",
    "extracted/DerivedBinaryProperties.txt",
)
# The short names of the binary properties that ECMA-262 lists, beside Any, ASCII and Assigned.
BINARY_NAMES = re.compile(
    "AHex|Alpha|Bidi_C|Bidi_M|CI|Cased|CWCF|CWCM|CWL|CWKCF|CWT|CWU|Dash|DI|Dep|Dia|Emoji|EComp|"
    "EMod|EBase|EPres|ExtPict|Ext|Gr_Base|Gr_Ext|Hex|IDSB|IDST|IDC|IDS|Ideo|Join_C|LOE|Lower|Math|"
    "NChar|Pat_Syn|Pat_WS|QMark|Radical|RI|STerm|SD|Term|UIdeo|Upper|VS|WSpace|XIDC|XIDS"
)

Sets = dict[str, set[int]]


def read_records(path: Path) -> Iterator[list[str]]:
    for line in path.read_text(encoding="utf-8").splitlines():
        if fields := line.partition("#")[0].strip():
            yield [field.strip() for field in fields.split(";")]


def read_sets(*paths: Path) -> Sets:
    """Returns the code points of each value in the files' second column."""
    sets: Sets = defaultdict(set)
    for path in paths:
        for span, values, *_ in read_records(path):
            low, _, high = span.partition("..")
            for value in values.split():
                sets[value].update(range(int(low, 16), int(high or low, 16) + 1))
    return sets


def read_value_names(folder: Path, family: str) -> list[list[str]]:
    return [
        row[1:] for row in read_records(folder / "PropertyValueAliases.txt") if row[0] == family
    ]


def read_categories(folder: Path) -> Sets:
    sets = read_sets(folder / "extracted/DerivedGeneralCategory.txt")
    for name in list(sets):
        sets[name[0]] |= sets[name]
    sets["LC"] = sets["Lu"] | sets["Ll"] | sets["Lt"]
    return {" ".join(names): sets[names[0]] for names in read_value_names(folder, "gc")}


def read_scripts(folder: Path) -> tuple[Sets, Sets]:
    """Returns the sets of Script and of Script_Extensions."""
    main, extra = read_sets(folder / "Scripts.txt"), read_sets(folder / "ScriptExtensions.txt")
    main["Unknown"] = set(ALL_CODE_POINTS).difference(*main.values())
    listed = set().union(*extra.values())
    used = [names for names in read_value_names(folder, "sc") if main[names[1]]]
    return (
        {" ".join(names): main[names[1]] for names in used},
        {" ".join(names): main[names[1]] - listed | extra[names[0]] for names in used},
    )


def read_binary_properties(folder: Path, unassigned: set[int]) -> Sets:
    sets = read_sets(*(folder / name for name in BINARY_FILES))
    aliases = read_records(folder / "PropertyAliases.txt")
    return {
        "Any": set(ALL_CODE_POINTS),
        "ASCII": set(range(128)),
        "Assigned": set(ALL_CODE_POINTS) - unassigned,
        **{" ".join(row): sets[row[1]] for row in aliases if BINARY_NAMES.fullmatch(row[0])},
    }


def read_case_groups(folder: Path) -> str:
    """Returns the groups of code points that simple case folding makes equal."""
    groups: dict[int, list[int]] = defaultdict(list)
    for point, status, folded, *_ in read_records(folder / "CaseFolding.txt"):
        if status in "CS":
            groups[int(folded, 16)].append(int(point, 16))
    return ",".join(" ".join(map(str, [folded, *rest])) for folded, rest in groups.items())


def read_ages(folder: Path) -> Sets:
    """Returns the code points that each of `VERSIONS` had assigned."""
    added = read_sets(folder / "DerivedAge.txt")
    return {
        version: set().union(*(added[age] for age in added if float(age) <= float(version)))
        for version in VERSIONS
    }


def encode_gaps(points: set[int]) -> str:
    bounds = [bound for span in merge((point, point) for point in points) for bound in span]
    return " ".join(str(high - low) for low, high in pairwise([0, *bounds]))


def main() -> None:
    parser = argparse.ArgumentParser(description="Write the table of Unicode properties.")
    parser.add_argument("folder", type=Path, help="the Unicode Character Database")
    folder = parser.parse_args().folder
    general = read_categories(folder)
    script, extensions = read_scripts(folder)
    families = {
        "gc": general,
        "sc": script,
        "scx": extensions,
        "binary": read_binary_properties(folder, general["Cn Unassigned"]),
        "age": read_ages(folder),
    }
    heading = (folder / "Scripts.txt").read_text(encoding="utf-8").splitlines()[0]
    table = {
        "version": heading.removeprefix("# Scripts-").removesuffix(".txt"),
        "licence": "Derived from the Unicode Character Database; see unicode.LICENSE.",
        "cases": read_case_groups(folder),
        **{
            family: {names: encode_gaps(points) for names, points in sets.items()}
            for family, sets in families.items()
        },
    }
    TABLE.write_text(json.dumps(table, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
