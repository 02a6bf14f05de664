"""The graph of our Alembic revisions, read without Alembic, whose import would slow every run.

It has two branches. Revisions that descend from `KEYS` change Hermes's `messages`, and only
`upgrade` applies them. All others add to our own tables, and any run that needs those applies them.
"""

import ast
from collections.abc import Iterable, Sequence
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

VERSION_TABLE = "hermes_dedup_version"
KEYS = "0002"
# Our tables at the newest revision, without their prefix, and the columns that are read of them.
TABLES = {
    "runs": "id command started_at message_columns rules backup evidence marks invoked_at started_by"
    " restored_through put_back",
    "sessions": "session_id run_id state last_row_id removed counters tokens bytes rules newest"
    " inactive unchecked",
    "kept": "session_id run_id id content_hash platform_message_id filled replaced taken shared",
    "removed": "session_id run_id id kept_id kind differences evidence state",
    "judged": "session_id rules last_row_id",
    "numbered": "session_id id",
    "postponed": "session_id archived reason last_row_id seconds",
    "seen": "session_id archived key summary",
    "real": "session_id run_id id digest time place",
}


def script_folder() -> Path:
    """Inside the package when installed from a wheel; beside it in a checkout."""
    package = Path(__file__).resolve().parent
    return package / "migrations" if (package / "migrations").is_dir() else package.parent / "migrations"


@cache
def _parents() -> dict[str, tuple[str, ...]]:
    graph = {}
    for file in sorted((script_folder() / "versions").glob("*.py")):
        settings = {
            ast.unparse(statement.targets[0]): statement.value
            for statement in ast.parse(file.read_bytes()).body
            if isinstance(statement, ast.Assign)
        }
        parents = ast.literal_eval(settings["down_revision"]) or ()
        graph[ast.literal_eval(settings["revision"])] = (parents,) if isinstance(parents, str) else parents
    return graph


def every() -> tuple[str, ...]:
    """Each revision after those that it builds on."""
    return tuple(TopologicalSorter(_parents()).static_order())


def through(heads: Iterable[str]) -> tuple[str, ...]:
    """These revisions, and all that they build on."""
    wanted = set(heads)
    for revision in reversed(every()):
        if revision in wanted:
            wanted.update(_parents()[revision])
    return tuple(revision for revision in every() if revision in wanted)


def heads(some: Sequence[str]) -> list[str]:
    """Those of these revisions that none of the others builds on."""
    return [revision for revision in some if not any(revision in _parents()[other] for other in some)]


def journal_branch() -> tuple[str, ...]:
    return tuple(revision for revision in every() if KEYS not in through([revision]))
