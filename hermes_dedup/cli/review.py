"""A sitting of `review`: asking about each doubt, with no lock held, and then applying the answers."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import click

from hermes_dedup.cli.reports import conversation
from hermes_dedup.cli.reports.questions import NO_QUESTIONS, introduce
from hermes_dedup.cli.reports.words import count, store_names
from hermes_dedup.cli.selection import Wanted
from hermes_dedup.cli.terminal import Terminal, progress_bar
from hermes_dedup.commands.repair import remove
from hermes_dedup.commands.review import as_answer, doubtful_chats, questions
from hermes_dedup.commands.show import show
from hermes_dedup.doubts import Doubt, Grade
from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.planning.request import Request
from hermes_dedup.results import Answer, Question, RepairResult, SessionReport
from hermes_dedup.store.advice import while_stopped
from hermes_dedup.store.file import pending


class _Topic(NamedTuple):
    """A question whose chat has yet to be read."""

    store: Path
    chat: SessionReport
    doubt: Doubt

    @property
    def key(self) -> tuple[str, Doubt]:
        return self.chat.session_id, self.doubt


class _Quit(Exception):
    pass


class Sitting:
    def __init__(self, *, dry_run: bool) -> None:
        self._dry_run, self._out = dry_run, Terminal()
        self._answers: dict[Path, list[Answer]] = defaultdict(list)
        self._errors: dict[Path, DedupError] = {}
        self._names: dict[Path, str] = {}
        self._wanted: Wanted = {}  # once a person is asked

    def take(self, wanted: Wanted, merge: Collection[str], real: Collection[str]) -> Wanted:
        """A program's answers, by the ids of their questions. Returns the stores that need a run."""
        unknown = {*merge, *real}
        for path, sessions in wanted.items():
            try:
                for question in questions(path, sessions=sessions or None).questions:
                    if question.id in merge or question.id in real:
                        self._answers[path].append(as_answer(question, merge=question.id in merge))
                        unknown.discard(question.id)
            except DedupError as error:
                self._errors[path] = error
        if unknown and not self._errors:
            cause = f"There is no question {min(unknown)!r}. It has been answered, or its rows have changed."
            raise DedupError(ErrorCode.NOT_DOUBTFUL, None, cause, "`hermes-dedup review --json` lists them.")
        return self._stores(wanted)

    def ask(self, wanted: Wanted) -> Wanted:
        """A person's answers. They are kept beside each store until a run has applied them."""
        self._names, self._wanted = store_names(list(wanted))[0], wanted
        try:
            self._resume(wanted)
            self._sit()
        except click.Abort:  # Ctrl-C, or the end of the input
            self._out.line()
            self._out.say("Stopped. Nothing was changed, and this sitting's answers are dropped.", "bold")
            raise
        for path, answers in self._answers.items() if not self._dry_run else ():
            with suppress(DedupError):  # the run will say what is wrong with the folder
                pending.write(path, answers)
        return self._stores(wanted)

    def apply(self, path: Path, sessions: Sequence[str] = (), **write: Any) -> RepairResult:
        try:
            if path in self._errors:
                raise self._errors[path]
            result = remove(path, Request(command="review", answers=self._answers[path]), **write)
        except DedupError as error:
            if self._wanted and pending.read(path):
                # The usual hint also offers the plugin, which applies no answers.
                how = while_stopped(path) if error.code == ErrorCode.IN_USE else error.hint
                error.hint = f"Your answers are kept, and the next sitting of `review` applies them. {how}"
            raise
        if self._wanted and not self._dry_run:
            pending.write(path, [])
        return result

    def _sit(self) -> None:
        topics = sorted(self._topics(), key=lambda t: (-t.chat.likely_tokens, -t.chat.doubts[t.doubt]))
        if early := {topic.key[0] for topic in topics if topic.chat.unproved and not topic.chat.at_risk}:
            self._out.say(f"Run `repair` first for {count(len(early), 'chat')}: it puts rows back there.")
        elif not (topics or self._errors or self._answers):
            self._out.say(NO_QUESTIONS, "bold")
        topics = [topic for topic in topics if topic.chat.session_id not in early]
        likely = [topic for topic in topics if topic.doubt.grade is Grade.LIKELY]
        unclear = [topic for topic in topics if topic.doubt.grade is Grade.UNCLEAR]
        with suppress(_Quit):
            self._go_through(likely, offer_all=True)
            if unclear and self._wants_more(unclear):
                self._go_through(unclear, offer_all=False)
        if topics and not self._answers:
            self._out.say("Nothing was changed.", "bold")

    def _stores(self, wanted: Wanted) -> Wanted:
        return {path: () for path in wanted if path in self._answers or path in self._errors}

    def _resume(self, wanted: Wanted) -> None:
        waiting = {path: answers for path in wanted if (answers := pending.read(path))}
        if not waiting:
            return
        self._out.say(
            f"{count(sum(map(len, waiting.values())), 'answer')} from last time could not be applied."
        )
        if click.confirm("Use them now?", default=True):
            self._answers.update(waiting)
        for path in waiting if not (self._answers or self._dry_run) else ():
            pending.write(path, [])

    def _topics(self) -> Iterator[_Topic]:
        for path, sessions in self._wanted.items():
            try:
                with progress_bar(Terminal(stderr=True), self._names[path]) as progress:
                    chats = doubtful_chats(path, sessions or None, progress)
            except DedupError as error:
                self._errors[path] = error
                continue
            topics = [_Topic(path, chat, Doubt(name)) for chat in chats for name in chat.doubts]
            topics = [topic for topic in topics if topic.chat.likely or topic.doubt.grade is Grade.UNCLEAR]
            still_open = self._open(path, sessions) if path in self._answers else None
            yield from (topic for topic in topics if still_open is None or topic.key in still_open)

    def _open(self, store: Path, sessions: Sequence[str]) -> dict[tuple[str, Doubt], Question]:
        """The questions without an answer, as these chats now stand, or all if none is named."""
        try:
            found = questions(store, sessions=sessions or None).questions
        except DedupError as error:
            if error.code != ErrorCode.UNKNOWN_SESSION:  # or else Hermes has deleted the chat meanwhile
                self._errors[store] = error
            return {}
        given = {(answer.session_id, answer.rows) for answer in self._answers.get(store, ())}
        return {(q.session_id, q.doubt): q for q in found if (q.session_id, q.names) not in given}

    def _wants_more(self, unclear: Sequence[_Topic]) -> bool:
        rows = count(sum(topic.chat.doubts[topic.doubt] for topic in unclear), "unclear row")
        self._out.say(f"Left: {rows}, in {count(len(unclear), 'question')}. Most such rows are real.")
        return click.confirm("Go through them?")

    def _go_through(self, topics: Sequence[_Topic], *, offer_all: bool) -> None:
        for number, topic in enumerate(topics, 1):
            if not (question := self._open(topic.store, [topic.chat.session_id]).get(topic.key)):
                continue
            where = self._names[topic.store] if len(self._names) > 1 else None
            introduce(self._out, f"{number} of {len(topics)}.", question, where)
            first_row = self._out.fit(question.excerpt, self._out.width - 14)
            self._out.say(f"First row: {first_row}", "dim", indent=2)
            key = self._key(topic.store, question, offer_all)
            self._out.line()
            if key == "q":
                raise _Quit
            if key:
                self._answers[topic.store].append(as_answer(question, merge=key != "n"))
            if key == "a":
                self._merge_all(topics[number:])
                break

    def _merge_all(self, topics: Sequence[_Topic]) -> None:
        """Each store is read once, however many chats it has."""
        still_open = cache(lambda store: self._open(store, self._wanted[store]))
        for topic in topics:
            if question := still_open(topic.store).get(topic.key):
                self._answers[topic.store].append(as_answer(question, merge=True))

    def _key(self, store: Path, question: Question, offer_all: bool) -> str:
        keys = {"y": "yes", "n": "they are real", "v": "view", "a": "all likely", "q": "quit"}
        keys = {key: meaning for key, meaning in keys.items() if offer_all or key != "a"}
        prompt = f"Merge? {', '.join(map(' '.join, keys.items()))}, Enter skip"
        while True:
            typed = str(click.prompt(f"  {prompt}", default="", show_default=False)).strip().lower()
            key = typed[:1] if typed in ("yes", "no", "view", "all", "quit") else typed
            if key == "v":
                try:
                    conversation.excerpt(self._out, show(store, question.session_id), question.rows)
                except DedupError as error:  # Hermes has deleted the chat meanwhile
                    self._out.say(error.cause, "yellow", indent=2)
            elif key in keys or not key:
                return key
