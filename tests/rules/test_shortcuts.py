"""A line that ends in `# speed` takes a shortcut. Without any of them, every verdict is the same."""

import ast
from contextlib import ExitStack

from hermes_dedup.detect.memory import Memory
from hermes_dedup.detect.row import Origin
from tests.cases import CASES
from tests.support import sessions, variants, writers


def without_shortcuts(file):
    tree, marked = variants.source(file)
    shortcuts = [node for node in ast.walk(tree) if isinstance(node, ast.If) and node.lineno in marked]
    assert len(shortcuts) == len(marked), f"in {file.name}, `# speed` marks a line that is no `if`"
    for node in shortcuts:
        node.test = ast.Constant(False)
    return variants.changed(file, tree)


def test_no_shortcut_changes_a_verdict():
    everything = writers.HEALTHY + writers.FAULTY, writers.REPLAYS + writers.REWRITES
    samples = [sessions.scripted(text)[0] for _, text in CASES.values()]
    samples += [sessions.rows(writers.session(seed, *everything).stored) for seed in range(60)]

    def plans():
        return [
            (sessions.plan(live), sessions.plan(live, Memory(erased={"triple"}), Origin(calls=3, codex=True)))
            for live in samples
        ]

    quick = plans()
    with ExitStack() as stack:
        for file in variants.FILES:
            if file.parent.name != "archive":
                stack.enter_context(without_shortcuts(file))
        assert plans() == quick
