"""Each answer on disk as it is given, so that a run resumes and a table needs no model."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass(frozen=True)
class Answer:
    id: str
    text: str
    """Without any reasoning."""
    confidence: dict[str, float] | None = None


@dataclass(frozen=True)
class Store:
    folder: Path

    def models(self) -> list[str]:
        return sorted({file.parent.name for file in self.folder.glob("*/*.jsonl")})

    def read(self, model: str, recipe: str) -> dict[str, Answer]:
        file = self._file(model, recipe)
        lines = file.read_text(encoding="utf-8").splitlines() if file.exists() else []
        return {answer.id: answer for answer in (Answer(**json.loads(line)) for line in lines)}

    def add(self, model: str, recipe: str, answer: Answer) -> None:
        file = self._file(model, recipe)
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("a", encoding="utf-8") as out:
            print(json.dumps(asdict(answer)), file=out)

    def _file(self, model: str, recipe: str) -> Path:
        return self.folder / model / f"{recipe}.jsonl"
