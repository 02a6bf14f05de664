"""Breaks hermes_dedup/detect/ in one small way at a time, and lists what its quick tests miss.

python -m tests.mutate [FILE...]

A mutant drops one operand of `and` or `or`, fixes one condition to true or to false, or makes one
named threshold ten times smaller or larger. Lines that end in `# speed` only save time, and are left
alone. Each mutant runs in a fork, so this needs Linux or macOS.
"""

import ast
import copy
import importlib
import os
import signal
import sys
from pathlib import Path
from types import ModuleType

ROOT = Path(__file__).resolve().parents[1]
SUITES = ("tests.rules.test_rules", "tests.rules.test_archive_rules")
_RELOADED = ("hermes_dedup.detect.", "hermes_dedup.store.hermes.rows", "tests.support.sessions", *SUITES)
_PATIENCE = 20


def changes(node):
    """Yields a description, and a function that makes that change to a copy of the node."""
    if isinstance(node, ast.BoolOp):
        neutral = ast.Constant(isinstance(node.op, ast.And))
        for n, operand in enumerate(node.values):
            yield f"drop `{ast.unparse(operand)}`", lambda it, n=n: it.values.__setitem__(n, neutral)
    if isinstance(node, ast.If | ast.IfExp) and not isinstance(node.test, ast.BoolOp):
        for value in (True, False):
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
    source = file.read_text(encoding="utf-8")
    tree, lines = ast.parse(source), source.splitlines()
    for index, node in enumerate(ast.walk(tree)):
        for description, change in changes(node):
            line = getattr(node, "lineno", None) or node.iter.lineno
            if lines[line - 1].endswith("# speed"):
                continue
            mutant = copy.deepcopy(tree)
            change(list(ast.walk(mutant))[index])
            yield line, description, compile(ast.fix_missing_locations(mutant), file, "exec")


def run_suite(file, code):
    for name in [name for name in sys.modules if name.startswith(_RELOADED)]:
        del sys.modules[name]
    name = ".".join(file.relative_to(ROOT).with_suffix("").parts)
    sys.modules[name] = module = ModuleType(name)
    setattr(importlib.import_module(name.rpartition(".")[0]), file.stem, module)
    exec(code, vars(module))
    for test_name, test in vars(importlib.import_module(SUITES[file.parent.name == "archive"])).items():
        if test_name.startswith("test_"):
            marks = getattr(test, "pytestmark", ())
            for arguments in [(value,) for value in marks[0].args[1]] if marks else [()]:
                test(*arguments)


def passes(file, code):
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    signal.alarm(_PATIENCE)
    try:
        run_suite(file, code)
        os._exit(0)
    finally:
        os._exit(1)


def main():
    importlib.import_module(SUITES[0])
    detect = ROOT / "hermes_dedup" / "detect"
    everything = sorted(detect.rglob("[a-z]*.py"))
    total = survivors = 0
    for file in [Path(name).resolve() for name in sys.argv[1:]] or everything:
        assert passes(file, compile(file.read_bytes(), file, "exec")), "the suite fails without a mutant"
        for line, description, code in sorted(mutants(file), key=lambda mutant: mutant[:2]):
            total += 1
            if passes(file, code):
                survivors += 1
                print(f"{file.relative_to(detect)}:{line}: {description}", flush=True)
    print(f"{total - survivors} of {total} mutants killed")


if __name__ == "__main__":
    main()
