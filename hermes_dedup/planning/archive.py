"""The plan for a session's archived rows: the rules' verdict, less what the user and the store forbid."""

from collections.abc import Iterable
from itertools import chain

from hermes_dedup.detect.archive.display import shown_again
from hermes_dedup.detect.archive.plan import Copy, plan_archive, spare_for_display
from hermes_dedup.detect.archive.twins import MARKS
from hermes_dedup.kinds import ARCHIVED
from hermes_dedup.planning.obstacles import count_held
from hermes_dedup.planning.part import Context, Part
from hermes_dedup.store.change.removal import Copies
from hermes_dedup.store.hermes.archived_rows import archived_rows
from hermes_dedup.store.ledger.journal import Reason
from hermes_dedup.store.ledger.seen import Summary


def plan_archived(context: Context, session_id: str) -> Part:
    store, request, restored = context.store, context.request, context.restored
    if not (archived := archived_rows(store, session_id)):
        return Part(read=True)
    gone, put_back = context.recall.archive(session_id, archived)
    live = archived_rows(store, session_id, live=True)
    copies = plan_archive(sorted(archived + gone), live, {row.id for row in gone})

    def is_wanted(row_id: int) -> bool:
        spared = row_id in put_back.pinned or bool(restored and row_id <= restored.last_id)
        return request.archived and not (
            spared or (row_id in put_back.undone and not request.takes_undone_rows)
        )

    wanted = [c for c in copies if is_wanted(c.remove.id) or c.remove.id in request.rows]
    obstacles = context.obstacles.to_removing(
        [copy.remove.id for copy in wanted], [copy.remove.id for copy in wanted if copy.remove.has_nul]
    )
    going = [copy for copy in wanted if copy.remove.id not in obstacles]
    if len(going) < len(copies):  # a copy that stays may need its reply or its call to stay too
        going = spare_for_display(going, archived, live)
    ids = {copy.remove.id for copy in going}
    before, after = (
        Summary(
            len(some),
            sum(row.size for row in some),
            repeats=shown_again(some, live),
            spared=len(wanted) < len(copies),
        )
        for some in (archived, [row for row in archived if row.id not in ids])
    )
    return Part(
        before,
        after,
        read=True,
        settled=request.archived and not (going or obstacles),
        going=_archived(going),
        going_text=before.text - after.text,
        again=len(ids.intersection(chain(*put_back))),
        held=_archived(copy for copy in wanted if copy.remove.id in obstacles),
        obstacles=count_held(session_id, obstacles.values()),
    )


def _archived(copies: Iterable[Copy]) -> Copies:
    reasons = {words: Reason(ARCHIVED, words, mark) for words, mark in MARKS.items()}
    return Copies.of([(copy.remove.id, copy.keep.id, reasons[copy.evidence]) for copy in copies])
