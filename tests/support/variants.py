"""Running hermes_dedup/detect/ with its source changed, without importing anything again."""

import ast
import importlib
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import CodeType, FunctionType
from unittest import mock

from hermes_dedup import detect

DETECT = Path(detect.__file__).parent
FILES = sorted(DETECT.rglob("[a-z]*.py"))


def module(file):
    return importlib.import_module(
        ".".join((detect.__name__, *file.relative_to(DETECT).with_suffix("").parts))
    )


def source(file):
    """The file's syntax tree, and the numbers of the lines that only save time."""
    text = file.read_text(encoding="utf-8")
    return ast.parse(text), {n for n, line in enumerate(text.splitlines(), 1) if line.endswith("# speed")}


def _functions(namespace, owner):
    for value in vars(namespace).values():
        if isinstance(value, type) and value.__module__ == owner:
            yield from _functions(value, owner)
        for inner in (value, *(getattr(value, name, None) for name in ("fget", "func", "__func__"))):
            if isinstance(inner, FunctionType) and inner.__module__ == owner:
                yield inner


def _codes(code):
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant.co_qualname, constant
            yield from _codes(constant)


@contextmanager
def changed(file, tree):
    """The file's functions and thresholds are those of `tree` meanwhile."""
    own = module(file)
    codes = dict(_codes(compile(ast.fix_missing_locations(tree), file, "exec")))
    with ExitStack() as stack:
        for function in _functions(own, own.__name__):
            stack.callback(setattr, function, "__code__", function.__code__)
            function.__code__ = codes.get(function.__qualname__, function.__code__)
        for node in tree.body:
            if isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant):
                name, before = node.targets[0].id, getattr(own, node.targets[0].id)
                for user in map(module, FILES):
                    if getattr(user, name, None) is before:
                        stack.enter_context(mock.patch.object(user, name, node.value.value))
        yield
