"""Printing. Whatever comes from a store may be hostile, so all text is made inert here."""

import copy
import errno
import io
import os
import sys
import textwrap
import time
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from hermes_dedup.results import Progress, no_progress

# Controls (ANSI escapes), format characters (bidi), surrogates and line separators.
_ACTIVE = frozenset(("Cc", "Cf", "Cs", "Zl", "Zp"))
_PIPED_WIDTH = 80  # for message text
_UNLIMITED = 10_000  # a log has no edge at which to fold a path
_SHOW_PROGRESS_AFTER = 0.5


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """A reader that went away must not stop the work on the remaining stores."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


class Terminal:
    def __init__(self, *, stderr: bool = False) -> None:
        stream = sys.stderr if stderr else sys.stdout
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
        self.interactive = stream is not None and stream.isatty()
        self.console = _Console(
            stderr=stderr, highlight=False, width=None if self.interactive else _UNLIMITED
        )
        self.width = self.console.width if self.interactive else _PIPED_WIDTH
        self._counted: int | None = None  # lines, while nothing is printed

    def height(self, report: Callable[["Terminal"], None]) -> int:
        """The lines that it would take on a screen of this width."""
        draft = copy.copy(self)
        draft._counted, draft.interactive = 0, True
        report(draft)
        return draft._counted

    def inert(self, text: str) -> str:
        """Also escapes what the terminal cannot encode, so that widths are measured on what is printed."""
        if not text.isprintable():
            text = "".join(ascii(c)[1:-1] if unicodedata.category(c) in _ACTIVE else c for c in text)
        return text.encode(self.console.encoding, "backslashreplace").decode(self.console.encoding)

    def fit(self, text: str, width: int) -> str:
        """Inert, and exactly `width` cells wide."""
        shown = self.inert(text[: 4 * width])
        if cell_len(shown) > width or len(text) > 4 * width:
            return set_cell_size(shown, width - 3) + "..."
        return set_cell_size(shown, width)

    def line(self, text: str = "", style: str = "") -> None:
        """Never wrapped, so that paths and commands can be copied."""
        if self._counted is not None:
            self._counted += max(-(-cell_len(self.inert(text)) // self.width), 1)
            return
        with self._while_read():
            self.console.print(Text(self.inert(text), style), soft_wrap=True)

    def say(self, text: str, style: str = "", *, indent: int = 0, hang: int = 0) -> None:
        """Prose: wrapped between words on a terminal, and one line in a log."""
        margin = " " * indent
        lines = [margin + text]
        if self.interactive:
            wrapper = textwrap.TextWrapper(
                self.width, margin, margin + " " * hang, break_long_words=False, break_on_hyphens=False
            )
            lines = wrapper.wrap(self.inert(text))
        for line in lines:
            self.line(line, style)

    def table(
        self, header: Sequence[str], rows: Sequence[Sequence[str]], *, numbers: Collection[int] = ()
    ) -> None:
        columns = (
            Column(name, justify="right" if n in numbers else "left", overflow="fold")
            for n, name in enumerate(header)
        )
        table = Table(*columns, box=None, header_style="dim", padding=(0, 0, 0, 2))
        for row in rows:
            table.add_row(*(Text(self.inert(cell)) for cell in row))
        if self._counted is not None:
            self._counted += len(
                self.console.render_lines(table, self.console.options.update_width(self.width))
            )
            return
        with self._while_read():
            self.console.print(table)

    def raw(self, pieces: Iterable[str]) -> None:
        """Past rich, which would wrap JSON into something else."""
        with self._while_read():
            self.console.file.writelines(pieces)
            self.console.file.flush()

    @contextmanager
    def _while_read(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EINVAL):  # the second is Windows's word for it
                raise
            self.console.on_broken_pipe()


def can_ask() -> bool:
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))


@contextmanager
def progress_bar(terminal: Terminal, name: str) -> Iterator[Progress]:
    """Appears only on a terminal, and only once the work has turned out to be long."""
    if not terminal.interactive:
        yield no_progress
        return
    from rich import progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
    )
    bar = progress.Progress(*columns, console=terminal.console, transient=True)
    due = time.monotonic() + _SHOW_PROGRESS_AFTER

    def update(task: str, done: int, total: int) -> None:
        if time.monotonic() < due:
            return
        task = f"{terminal.inert(name)}: {task}"
        if not bar.tasks:
            running.enter_context(bar)
        elif bar.tasks[0].description != task:
            bar.remove_task(bar.task_ids[0])
        current = bar.task_ids[0] if bar.tasks else bar.add_task(task, total=total or None)
        bar.update(current, completed=done)

    with ExitStack() as running:
        yield update
