"""Why a row that equals an earlier one is real."""

from hermes_dedup.detect.row import ASSISTANT, USER, separate_sends
from hermes_dedup.detect.timeline import Timeline


def is_all_paid(t: Timeline) -> bool:
    """Hermes has counted a call to the model for each answer."""
    return sum(row.from_model for row in t.rows) <= t.origin.calls


def real_repeats(t: Timeline) -> dict[int, str]:
    """Why each prompt or answer that equals an earlier one is real, by id."""
    all_paid = is_all_paid(t)
    spoken = (p for p in t.repeats if t.rows[p].role == USER or t.rows[p].is_reply)
    return {t.rows[p].id: _why_real(t, p, all_paid) for p in spoken}


def _why_real(t: Timeline, p: int, all_paid: bool) -> str:
    row = t.rows[p]
    answer = p if row.is_reply or p + 1 == len(t.rows) else p + 1
    if separate_sends(row, t.rows[t.repeats[p]]):
        return "each was sent under a platform id of its own"
    if t.rows[answer].is_failure_notice:
        return "Hermes noted a failure for each send"
    if t.rows[answer].role == ASSISTANT and t.paused(answer):
        return "the model took its time for each answer"
    if t.rows[answer].from_model and all_paid:
        return "Hermes counted a call to the model for each answer"
    return "they were imported so" if t.origin.imported else "they bear no mark of copying"
