"""The command line: parse, call a command, render its result. Only click loads before a command runs."""

import sys

import click

from hermes_dedup.cli.app import cli


def main() -> None:
    try:
        code = cli.main(prog_name="hermes-dedup", standalone_mode=False)
    except click.UsageError as error:
        error.show()
        code = error.exit_code
        if "--json" in sys.argv[1:]:
            from hermes_dedup.cli.json_output import print_usage_error

            print_usage_error(
                error.ctx.info_name if error.ctx and error.ctx.parent else None, error.format_message()
            )
    except MemoryError:  # while printing; a command itself reports it for its store
        click.echo(
            "Error: There is not enough memory to print the result. Allow more, and run again.", err=True
        )
        code = 1
    except click.Abort:
        code = 1
    sys.exit(code)
