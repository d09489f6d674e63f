"""System files, any of which may be absent, masked or closed to this user."""

from pathlib import Path

ROOT = Path("/")


def text_of(path: Path) -> str:
    """Empty where there is nothing to read."""
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""
