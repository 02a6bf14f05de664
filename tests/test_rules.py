"""The rules alone, on every case. This is the quick suite that tests/mutate.py runs against each mutant."""

import pytest

from tests.cases import CASES
from tests.support.sessions import plan, removed, scripted


@pytest.mark.parametrize("name", CASES)
def test_verdicts(name):
    kind, text = CASES[name]
    live, marked = scripted(text)
    planned = plan(live)
    assert removed(planned) == marked["-"]
    assert [link.copy.id for link in planned.doubtful] == marked["?"]
    assert {removal.link.evidence.kind for removal in planned.removals} == ({kind} if kind else set())
