"""Detection cases: for each kind its copies, and the look-alikes. tests/support/script.py explains them."""

from tests.cases import histories, messages, turns
from tests.cases.common import NOTE

__all__ = ["CASES", "NOTE", "by_codex"]

CASES = {
    f"{kind or 'keep'}: {name}": (kind, text)
    for module in (messages, turns, histories)
    for kind, cases in {**module.COPIES, None: module.UNMARKED | module.LOOK_ALIKES}.items()
    for name, text in cases.items()
}


def by_codex(name):
    """The session's row records that the Codex runtime has answered in it."""
    return "Codex" in name
