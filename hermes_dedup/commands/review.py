"""`review`: the questions about doubtful rows, and the run that applies their answers."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby, pairwise

from hermes_dedup.commands.repair import remove
from hermes_dedup.commands.show import describe_cells, duration
from hermes_dedup.detect.row import META, USER, Row
from hermes_dedup.doubts import CASES, Doubt, Grade
from hermes_dedup.keys import content_hash
from hermes_dedup.planning.batches import plan_batch, whole_batch
from hermes_dedup.planning.part import SessionPlan
from hermes_dedup.planning.plan import StorePlan, tokens
from hermes_dedup.planning.request import Request
from hermes_dedup.planning.session import Planner
from hermes_dedup.results import (
    Answer,
    Progress,
    Question,
    QuestionList,
    RepairResult,
    SessionReport,
    no_progress,
)
from hermes_dedup.run.job import WriteOptions
from hermes_dedup.store.advice import advising
from hermes_dedup.store.file.locate import StrPath, store_at
from hermes_dedup.store.hermes import rows, sessions
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import answers
from hermes_dedup.store.readonly import read_store

_EXCERPT = 200  # characters


def questions(
    path: StrPath, *, sessions: Collection[str] | None = None, progress: Progress = no_progress
) -> QuestionList:
    """One for each chat and kind of doubt. Safe beside a running Hermes."""

    def read(store: Store) -> QuestionList:
        planner, plan = _plan(store, sessions, progress)
        doubtful = (session for session in plan.sessions if session.live.before.doubts)
        whole = (
            s if s.live.read else s._replace(live=planner.read_live(s.session_id, s.extent)) for s in doubtful
        )
        found = [question for session in whole for question in _ask(store, session)]
        found.sort(key=lambda question: (question.grade is not Grade.LIKELY, -question.tokens, question.id))
        return QuestionList(path=store.path, questions=tuple(found), skipped=tuple(plan.skipped))

    with advising(path := store_at(path)):
        return read_store(path, read)


def doubtful_chats(
    path: StrPath, sessions: Collection[str] | None, progress: Progress
) -> list[SessionReport]:
    """As quick as `scan`, since it reads no chat that a run has seen as it is."""
    with advising(path := store_at(path)):
        _, plan = read_store(path, partial(_plan, names=sessions, progress=progress))
    return [report for report in plan.reports if report.doubts]


def answer(
    path: StrPath,
    *,
    merge: Iterable[Question] = (),
    real: Iterable[Question] = (),
    dry_run: bool = False,
    options: WriteOptions | None = None,
    progress: Progress = no_progress,
) -> RepairResult:
    """In one run, merge the rows of some questions, and remember that those of others are real."""
    given = [as_answer(question, merge=True) for question in merge]
    given += (as_answer(question, merge=False) for question in real)
    return remove(
        path, Request(command="review", answers=given), dry_run=dry_run, options=options, progress=progress
    )


def as_answer(question: Question, *, merge: bool) -> Answer:
    return Answer(question.session_id, merge, question.names)


def _plan(store: Store, names: Collection[str] | None, progress: Progress) -> tuple[Planner, StorePlan]:
    planner = Planner(store, Request(command="scan", sessions=names))
    return planner, plan_batch(planner, whole_batch(store, planner.request), progress)


def _ask(store: Store, session: SessionPlan) -> Iterator[Question]:
    """Rows that the next run puts back are asked about once they are there."""
    stored = rows.live_rows(store, rows.row_columns(store.layout), session.session_id, session.extent.rows)
    names, live = answers.names(stored), {row.id: row for row in stored if row.role != META}
    originals: dict[Doubt, dict[int, Row]] = defaultdict(dict)
    for copy, original, reason in session.live.doubtful:
        waits = session.live.after.risky and reason.doubt and reason.doubt.grade is Grade.LIKELY
        if reason.doubt and copy in live and original in live and not waits:
            originals[reason.doubt][copy] = live[original]
    for doubt, own in originals.items():
        copies, named = [live[row_id] for row_id in own], tuple(map(names.__getitem__, own))
        yield Question(
            **sessions.describe(store, session.session_id),
            id=content_hash([session.session_id, doubt, named])[:12],
            doubt=doubt,
            grade=doubt.grade,
            rows=tuple(own),
            tokens=tokens(sum(row.size for row in copies)),
            for_copy=f"{CASES[doubt].for_copy} {_measured(doubt, list(live.values()), own)}".strip(),
            against=CASES[doubt].against,
            excerpt=describe_cells(copies[0].content, copies[0].tool_calls)[:_EXCERPT],
            names=named,
        )


def _measured(doubt: Doubt, live: Sequence[Row], originals: dict[int, Row]) -> str:
    """How often they stand there, and how fast they came."""
    stretches = [list(rows) for is_copy, rows in groupby(live, lambda row: row.id in originals) if is_copy]
    places = f"{len(stretches):,} place{'s' * (len(stretches) > 1)}"
    if doubt is Doubt.HISTORY:
        prompts = [row.content for stretch in stretches for row in stretch if row.role == USER]
        pace = _seconds((a.time, b.time) for stretch in stretches for a, b in pairwise(stretch))
        usual = f", typically {duration(pace[len(pace) // 2])} from one row to the next" if pace else ""
        return (
            f"{len(set(prompts)):,} different prompts come {len(prompts):,} times more, in {places}{usual}."
        )
    if not (gaps := _seconds((originals[stretch[0].id].time, stretch[0].time) for stretch in stretches)):
        return ""
    span = " to ".join(dict.fromkeys((duration(gaps[0]), duration(gaps[-1]))))
    return f"That is so in {places}, with {span} between the two."


def _seconds(spans: Iterable[tuple[object, object]]) -> list[float]:
    """In order of length. An odd cell gives none."""
    return sorted(abs(b - a) for a, b in spans if isinstance(a, int | float) and isinstance(b, int | float))
