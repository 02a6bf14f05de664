"""Writes docs/reference.md from `--help`: `python -m tests.reference`."""

import click

from hermes_dedup.cli.app import cli
from tests.support import hermes

PAGE = hermes.ROOT / "docs" / "reference.md"
HEADING = """# Command reference

This page is what `--help` prints. `python -m tests.reference` writes it, and a test checks it.
[Commands](commands.md) explains the behaviour behind the options.
"""


def sections(command, name, parent=None):
    context = click.Context(command, parent, name, terminal_width=88, **command.context_settings)
    yield f"\n## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    for own, subcommand in getattr(command, "commands", {}).items():
        yield from sections(subcommand, own, context)


def text():
    return HEADING + "".join(sections(cli, "hermes-dedup"))


if __name__ == "__main__":
    PAGE.write_text(text(), encoding="utf-8")
