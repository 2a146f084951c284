"""Options that several commands share."""

import math
from collections import Counter
from pathlib import Path
from typing import Any

import click

from schedref.conformance.errors import InputError
from schedref.conformance.formats import files, out_folder
from schedref.conformance.running.open import TargetSpec
from schedref.invariants.text import printable

FILE = click.Path(dir_okay=False, path_type=Path)


class _Seconds(click.FloatRange):
    name = "seconds"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        seconds = super().convert(value, param, ctx)
        if math.isnan(seconds):
            self.fail(f"{value} is not a number of seconds.", param, ctx)
        return seconds


def _folder_for_this_run(ctx: click.Context, param: click.Parameter, out: Path) -> Path:
    folder = ctx.with_resource(out_folder.for_this_run(out))
    if folder != out:
        click.echo(printable(f"Another run is using {out}, so this one uses {folder}."), err=True)
    return folder


SECONDS = _Seconds(min=0)
WORKERS_MAX = 1024
WORKERS = click.IntRange(1, WORKERS_MAX)

components = click.argument("names", metavar="[COMPONENT]...", nargs=-1)
target = click.option(
    "--target",
    metavar="T",
    help="engine (the default), model, ray, dynamo, fault:NAME, variant:NAME, module:attribute "
    "or FILE.mjs.",
)
python = click.option("--python", metavar="PATH", help="The interpreter that runs the target.")
fault = click.option("--fault", metavar="NAME", help="Plant this bug in the model.")
out = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="schedref-out",
    show_default=True,
    callback=_folder_for_this_run,
    help="The folder for traces.",
)
json_file = click.option("--json", "json_file", type=FILE, help="Also write the result as JSON.")


class WithProgram(click.Command):
    """A command that takes a target program after `--`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        if split == len(args) - 1:
            raise click.UsageError("name a program after --", ctx)
        rest = super().parse_args(ctx, args[:split])
        ctx.params["program"] = tuple(args[split + 1 :])
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- PROGRAM ARGS...]"]


def check_outputs(out: Path, *paths: Path | None) -> None:
    """Call it before a search, so that no result is lost for want of a place to put it."""
    check_distinct(out, *paths)
    files.check_writable(out, is_folder=True)
    for path in filter(None, paths):
        files.check_writable(path)


def check_distinct(*paths: Path | None) -> None:
    for path, uses in Counter(path.resolve() for path in paths if path).items():
        if uses > 1:
            raise InputError(f"{path} is named twice; the files each need their own path")


def target_spec(name: str | None, python: str | None, program: tuple[str, ...] = ()) -> TargetSpec:
    if program and (name or python):
        raise InputError("give either --target or a program after --, not both")
    spec = TargetSpec(name or "engine", python, program)
    if python and spec.is_ours:
        raise InputError(
            "--python goes with a real system, such as --target ray, or module:attribute"
        )
    return spec
