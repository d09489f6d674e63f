"""Coverage-guided fuzzing of the regex and GBNF front ends. Needs `pip install atheris`.

    python scripts/fuzz_parsers.py regex -max_total_time=120
    python scripts/fuzz_parsers.py gbnf -max_total_time=120

Further arguments go to libFuzzer. Each input must compile to the IR, or raise a GrammarError with
its position. Any other input is a bug, and is saved under build/fuzz beside the corpus.
"""

import re
import sys
from pathlib import Path

import atheris

ROOT = Path(__file__).resolve().parents[1]
PATTERNS = [
    r"^(?:[a-z\d_.-]+|\p{Lu}{2,5}?)\b.$",
    r"(?i)(?P<n>\u{1F98A}|\ud83e\udd8a|\x41|\cJ|\0)*[^\W\b]\B",
    r"(?=.*a)(?!b$)(?m-s:^x(?<=x)(?<!\s)$){1,}\A\z",
    r"\P{Script=Greek}[[:alpha:]&&[^]]\k<n>\1{,2}",
]
GRAMMARS = [
    'root ::= <think> !</think>* <[1,5-9]> x\nx ::= x "\\x41\\u00e9\\U0001F98A"{1,2} | [^a-c\\]] .',
    'root ::= "a" odd | ""  # even\r\nodd ::= ("b" root)?+',
]


def main(kind: str, options: list[str]) -> None:
    # Arithmetic on the large sets of Unicode would take nearly all the time, if instrumented.
    plain = ["edge_automata.ranges", "edge_automata.frontends.regex.unicode"]
    with atheris.instrument_imports(["edge_automata"], plain, enable_loader_override=False):
        from edge_automata.errors import GrammarError
        from edge_automata.frontends.gbnf import lower_gbnf
        from edge_automata.frontends.regex import parse
        from edge_automata.limits import LIMITS

        lower_gbnf('root ::= ""')  # imports the parser
    # Instrumented code is slow, and reaches the same refusals sooner under a lower limit.
    object.__setattr__(LIMITS, "compile_steps", 5_000)

    def lower(data: bytes) -> None:
        source = data.decode(errors="replace")
        try:
            if kind == "gbnf":
                lower_gbnf(source)
            else:
                parse(source, search=False)
                parse(source, search=True)
        except GrammarError as error:
            assert re.fullmatch(r"(line [1-9]\d*, )?column [1-9]\d*", error.place), error

    corpus = ROOT / "build" / "fuzz" / kind
    corpus.mkdir(parents=True, exist_ok=True)
    examples = [path.read_text("utf-8") for path in sorted(ROOT.glob("examples/gbnf/*.gbnf"))]
    for number, seed in enumerate(PATTERNS if kind == "regex" else GRAMMARS + examples):
        (corpus / f"seed-{number}").write_text(seed, encoding="utf-8")
    defaults = [f"-artifact_prefix={corpus}-", "-timeout=20", "-max_len=1024"]
    atheris.Setup([sys.argv[0], *defaults, *options, str(corpus)], lower)
    atheris.Fuzz()


if __name__ == "__main__":
    if sys.argv[1:2] not in (["regex"], ["gbnf"]):
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2:])
