"""Writes docs/reference.md from `--help`: `python -m tests.reference`."""

from copy import copy

import click

from hermes_dedup.cli.app import cli
from tests.support import hermes

PAGE = hermes.ROOT / "docs" / "reference.md"
HEADING = """# Command reference

This page is what `--help` prints, with the options of all writing commands given once. `python -m tests.reference`
writes it. [Commands](commands.md) explains the behaviour behind the options.
"""


WRITING = [command for command in cli.commands.values() if "verify" in [p.name for p in command.params]]
SHARED = set.intersection(*({param.name for param in command.params} for command in WRITING))


def section(title, command, name, parent=None):
    context = click.Context(command, parent, name, terminal_width=88, **command.context_settings)
    return f"\n## {title or context.command_path}\n\n```text\n{command.get_help(context)}\n```\n", context


def sections(command, name, parent=None):
    shown = copy(command)
    shown.params = [param for param in command.params if command not in WRITING or param.name not in SHARED]
    words, context = section("", shown, name, parent)
    yield words
    for own, subcommand in getattr(command, "commands", {}).items():
        yield from sections(subcommand, own, context)


def text():
    shared = click.Command("", params=[param for param in WRITING[0].params if param.name in SHARED])
    names = "|".join(command.name for command in WRITING)
    writing, _ = section("Every writing command", shared, f"hermes-dedup {names}")
    return HEADING + "".join(sections(cli, "hermes-dedup")) + writing


if __name__ == "__main__":
    PAGE.write_text(text(), encoding="utf-8")
