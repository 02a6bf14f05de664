"""The command line: parse, call a command, render its result. Only click loads before a command runs."""

import atexit
import gc
import sys

import click

from hermes_dedup.cli.app import cli


def main() -> None:
    atexit.register(gc.freeze)  # looking for garbage on the way out would take a tenth of a short run
    try:
        # On Windows, click would expand `$NAME` and `*` in titles too. `options` does that for paths.
        code = cli.main(prog_name="hermes-dedup", standalone_mode=False, windows_expand_args=False)
    except click.UsageError as error:
        code = _refuse(error)
    except MemoryError:  # while printing; a command itself reports it for its store
        click.echo("Error: There is not enough memory to print the result. Allow more memory.", err=True)
        code = 1
    except click.Abort:
        code = 1
    sys.exit(code)


def _refuse(error: click.UsageError) -> int:
    if {"scan", "--redact"} <= set(sys.argv[1:]):  # the message may quote a path
        error = click.UsageError("Wrong usage. Run it without --redact to see why.", error.ctx)
    error.show()
    if "--json" in sys.argv[1:]:
        from hermes_dedup.cli.outcome import Exit
        from hermes_dedup.cli.output import print_json
        from hermes_dedup.errors import DedupError, ErrorCode

        failure = DedupError(ErrorCode.USAGE, None, error.format_message(), "See `hermes-dedup --help`.")
        print_json(error.ctx.info_name if error.ctx and error.ctx.parent else None, Exit.USAGE, [], failure)
    return error.exit_code
