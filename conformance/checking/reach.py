"""Tells which branches of a Python target a check reached."""

import tomllib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from schedref.conformance.errors import InputError
from schedref.conformance.formats import files
from schedref.conformance.running.open import TargetSpec
from schedref.conformance.target import Target
from schedref.conformance.wire.branches import Meter
from schedref.conformance.wire.client import WireTarget

JUDGED_CODE = Path(__file__).parents[2] / "specs" / "judged-code.toml"


def refuse_unless_measurable(spec: TargetSpec, is_spread: bool) -> None:
    if spec.program or spec.name == "model" or spec.name.startswith(("fault:", "variant:")):
        raise InputError("--coverage needs the engine, a library's name or module:attribute")
    if is_spread:
        raise InputError("--coverage measures one process: leave out --workers and --cluster")


def judged_code(spec: TargetSpec, component: str) -> list[str]:
    by_component = tomllib.loads(files.read_text(JUDGED_CODE)).get(spec.name, {})
    return list(by_component.get(component, by_component.get("any", ())))


@contextmanager
def measuring(target: Target, judged: Sequence[str]) -> Iterator[Callable[[], dict[str, Any]]]:
    """Gives a function that ends the measuring, and returns its part of the report."""
    found = find_spec("coverage")
    if found is None or found.origin is None:
        raise InputError("--coverage needs coverage.py beside schedref: pip install coverage")
    actor = target.staged or target
    with TemporaryDirectory() as folder, ExitStack() as stack:
        settings = str(Path(found.origin).parents[1]), folder, list(judged)
        if isinstance(actor, WireTarget):
            actor.measure(settings)
            read = actor.read_branches
        else:
            meter = Meter(*settings)
            stack.callback(meter.stop)
            read = meter.read

        def finish() -> dict[str, Any]:
            stack.close()
            return _summed(read() or {"functions": [], "unmatched": []})

        yield finish


def _summed(measured: dict[str, Any]) -> dict[str, Any]:
    functions = measured["functions"]
    branches = sum(one["branches"] for one in functions)
    short = [one for one in functions if one["missed"] or not one["is_called"]]
    return {
        "branches": branches,
        "reached": branches - sum(len(one["missed"]) for one in functions),
        "files": sorted({one["file"] for one in functions}),
        "unreached": short,
        "unmatched": measured["unmatched"],
    }
