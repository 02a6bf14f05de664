"""Which rules reached a verdict. Whatever other rules have judged is judged again."""

from hashlib import sha256
from pathlib import Path

_PACKAGE = Path(__file__).parents[2]
_DECIDING = (
    "detect/**/*.py",
    "planning/*.py",
    "store/hermes/*.py",
    "store/ledger/*.py",
    "kinds.py",
    "doubts.py",
)


def _digest() -> int:
    """Of the code itself, so that nobody has to remember to raise a number."""
    sources = (file.read_bytes() for pattern in _DECIDING for file in sorted(_PACKAGE.glob(pattern)))
    return int.from_bytes(sha256(b"".join(sources)).digest()[:7])


RULES = _digest()
