"""Writes docs/reference.md from `--help`: `python -m tests.reference`."""

from collections import Counter
from copy import copy

import click

from hermes_dedup.cli.app import cli
from tests.support import hermes

PAGE = hermes.ROOT / "docs" / "reference.md"
HEADING = """# Command reference

This page is what `--help` prints, with the [shared options](#shared-options) explained once.
`python -m tests.reference` writes it. [Commands](commands.md) explains the behaviour.
"""

OPTIONS = [p for command in cli.commands.values() for p in command.params if isinstance(p, click.Option)]
USES = Counter(option.help for option in OPTIONS)
SHARED = {option.help: option for option in OPTIONS if USES[option.help] > 5}


def sections(command, name, parent=None):
    shown = copy(command)
    shared = [param for param in command.params if getattr(param, "help", None) in SHARED]
    shown.params, shown.add_help_option = [param for param in command.params if param not in shared], False
    context = click.Context(shown, parent, name, terminal_width=88)
    also = f"\nShared: `{' '.join(option.opts[0] for option in shared)}`\n" if shared else ""
    yield f"\n## {context.command_path}\n\n```text\n{shown.get_help(context)}\n```\n{also}"
    for own, subcommand in getattr(command, "commands", {}).items():
        yield from sections(subcommand, own, context)


def text():
    shared, formatter = click.Command("", params=list(SHARED.values())), click.HelpFormatter(width=88)
    shared.format_options(click.Context(shared, **cli.context_settings), formatter)
    ending = f"\n## Shared options\n\n```text\n{formatter.getvalue()}```\n"
    return HEADING + "".join(sections(cli, "hermes-dedup")) + ending


if __name__ == "__main__":
    PAGE.write_text(text(), encoding="utf-8")
