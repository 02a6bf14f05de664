"""Hermes 0.13 to 0.16, whose flush cursor slips when a history has two user rows in a row."""

from collections.abc import Iterable
from itertools import pairwise

from hermes_dedup.detect.row import META, USER
from hermes_dedup.store.hermes.layout import Store


def at_risk(store: Store, session_id: str, roles: Iterable[bytes]) -> bool:
    """With these live rows, this Hermes loses later messages: two user rows meet in exactly one place.

    An unanswered last message becomes such a place as soon as the user writes again.
    """
    if not store.layout.loses_messages:
        return False
    spoken = [role for role in roles if role != META]
    places = sum(a == b == USER for a, b in pairwise(spoken))
    return (places == 1 or (places == 0 and spoken[-1] == USER)) and _is_open(store, session_id)


def _is_open(store: Store, session_id: str) -> bool:
    if "ended_at" not in store.layout.session_columns:
        return True
    return store.value("SELECT ended_at FROM sessions WHERE id = ?", (session_id,)) is None
