"""Breaks hermes_dedup/detect/ in one small way at a time, and lists what its quick tests miss.

python -m tests.mutate [FILE...]

A mutant drops one operand of `and` or `or`, fixes one condition to true or to false, or makes one
named threshold ten times smaller or larger. A shortcut, whose line ends in `# speed`, is only ever taken
more often: tests/rules/test_shortcuts.py shows that it need never be. Each mutant runs in a fork, so
this needs Linux or macOS.
"""

import ast
import copy
import importlib
import os
import signal
import sys
from pathlib import Path

from tests.support import variants

_LIVE = ("test_rules", "test_edges", "test_marks", "test_memory", "test_doubts")
_ARCHIVE = ("test_archive_rules",)
_PATIENCE = 20


def changes(node, shortcut):
    """Yields a description, and a function that makes that change to a copy of the node."""
    if isinstance(node, ast.BoolOp) and not (shortcut and isinstance(node.op, ast.Or)):
        neutral = ast.Constant(isinstance(node.op, ast.And))
        for n, operand in enumerate(node.values):
            yield f"drop `{ast.unparse(operand)}`", lambda it, n=n: it.values.__setitem__(n, neutral)
    if isinstance(node, ast.If | ast.IfExp) and not isinstance(node.test, ast.BoolOp):
        for value in (True,) if shortcut else (True, False):
            fixed = ast.Constant(value)
            yield f"`{ast.unparse(node.test)}` is {value}", lambda it, fixed=fixed: setattr(it, "test", fixed)
    if isinstance(node, ast.comprehension) and node.ifs and not isinstance(node.ifs[0], ast.BoolOp):
        yield f"drop `if {ast.unparse(node.ifs[0])}`", lambda it: it.ifs.clear()
    if isinstance(node, ast.Assign) and node.col_offset == 0 and isinstance(node.value, ast.Constant):
        number = node.value.value
        if isinstance(number, int | float):
            for value in (type(number)(number / 10), number * 10):
                fixed = ast.Constant(value)
                yield f"{node.targets[0].id} = {value}", lambda it, fixed=fixed: setattr(it, "value", fixed)


def mutants(file):
    tree, shortcuts = variants.source(file)
    for index, node in enumerate(ast.walk(tree)):
        line = getattr(node.iter if isinstance(node, ast.comprehension) else node, "lineno", 0)
        for description, change in changes(node, line in shortcuts):
            mutant = copy.deepcopy(tree)
            change(list(ast.walk(mutant))[index])
            yield line, description, mutant


def run_suites(file):
    for suite in _ARCHIVE if file.parent.name == "archive" else _LIVE:
        for name, test in vars(importlib.import_module(f"tests.rules.{suite}")).items():
            if name.startswith("test_"):
                names, values = test.pytestmark[0].args if hasattr(test, "pytestmark") else ((), [()])
                for value in values:
                    test(*([value] if isinstance(names, str) else value))


def survives(file, mutant):
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    signal.alarm(_PATIENCE)
    try:
        with variants.changed(file, mutant):
            run_suites(file)
        os._exit(0)
    finally:
        os._exit(1)


def main():
    total = survivors = 0
    for file in [Path(name).resolve() for name in sys.argv[1:]] or variants.FILES:
        run_suites(file)
        for line, description, mutant in sorted(mutants(file), key=lambda mutant: mutant[:2]):
            total += 1
            if survives(file, mutant):
                survivors += 1
                print(f"{file.relative_to(variants.DETECT)}:{line}: {description}", flush=True)
    print(f"{total - survivors} of {total} mutants killed")


if __name__ == "__main__":
    main()
