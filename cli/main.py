"""The `schedref` program: finds commands, and turns errors into exit statuses."""

import importlib
import pkgutil
import signal
from pathlib import Path
from typing import Any, cast

import click

from schedref.conformance.errors import CannotJudge, InputError
from schedref.invariants.text import printable_lines

BAD_INPUT = 2
NOT_JUDGED = 3
INTERRUPTED = 130


class _Commands(click.Group):
    """Imports a command's module only when it is called."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        names = (module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]))
        return sorted(name for name in names if name != "main" and not name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return cast(click.Command, importlib.import_module(f"schedref.cli.{cmd_name}").command)

    def invoke(self, ctx: click.Context) -> Any:
        # Being told to stop then unwinds like Ctrl-C, which stops our children too.
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.default_int_handler)
        try:
            return super().invoke(ctx)
        except (InputError, CannotJudge) as error:
            click.echo(f"Error: {printable_lines(str(error))}", err=True)
            if isinstance(error, InputError):
                status, why = BAD_INPUT, "the call or one of its files is wrong"
            else:
                status, why = NOT_JUDGED, "the target could not be judged"
            # A message of one line already says why the run ends.
            if "\n" in str(error).strip():
                click.echo(f"Exit status {status}: {why}.", err=True)
            ctx.exit(status)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(INTERRUPTED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="schedref")
def main() -> None:
    """A reference model and referee for cluster schedulers."""


if __name__ == "__main__":
    main()
