"""Writes traces as tests that run the library on asyncio's own event loop, turned by hand."""

import ast
import re
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

import jinja2

from schedref.conformance.components.pool import export_threads
from schedref.conformance.components.pool.export_calls import Calls
from schedref.conformance.components.pool.export_checks import EMPTY_LISTS, WATCHES, Script
from schedref.conformance.components.pool.export_steps import TURN, WAIT_SECONDS_MAX
from schedref.conformance.errors import InputError
from schedref.conformance.exporting import source
from schedref.conformance.exporting.bundle import Bundle
from schedref.conformance.exporting.failure import Failure
from schedref.conformance.exporting.subject import subject_of
from schedref.conformance.formats import files
from schedref.conformance.harness.pool_world import WAIT_MS_MAX
from schedref.conformance.running.open import TargetSpec
from schedref.model.pool import messages as say
from schedref.pools import BlockingPool, Pool

TEMPLATE = Path(__file__).with_suffix(".py.jinja")
# What the helpers keep a list of, if a test needs it.
LISTS = ("counts", "open_counts", "closed_under", "discarded", "interrupted", "broken", "raising")
READ_RESOURCES = {"open_counts", "closed_under", "drop"}


def export(failures: Sequence[Failure], spec: TargetSpec) -> str:
    subject, bundle = subject_of(failures[0].component, spec), Bundle(aliases={"Pool": "object"})
    if subject.adapter() == BlockingPool.schedref_adapter:
        return export_threads.export(failures, spec)
    if subject.adapter() != Pool.schedref_adapter:
        raise InputError(f"export needs a subclass of `Pool`, and {subject.name} is none")
    features = failures[0].trace.features or frozenset()
    has_server, has_clock = "connections" in features, any(map(_takes_time, failures))
    needed = {name for one in failures for name in _needs(one)}
    calls = Calls(subject, bundle, needed=needed)
    tests = "\n\n".join(
        one.function(*Script(one, calls, has_clock=has_clock).lines(), fixtures="self")
        for one in failures
    )
    used = set(re.findall(r"self\.(\w+)", tests))
    watches = {name: condition for name, condition in WATCHES.items() if name in used}
    used.update(re.findall(r"self\.(\w+)", " ".join(watches.values())))
    used |= {"discarded", "interrupted"} if "open_counts" in used else set()
    helpers = jinja2.Template(
        files.read_text(TEMPLATE), undefined=jinja2.StrictUndefined, trim_blocks=True
    ).render(
        calls=calls,
        server=has_server and bundle.add("schedref.pools._server", "Server"),
        has_clock=has_clock,
        has_patches=has_clock or calls.patches,
        calm="self.calm()" if has_clock else TURN,
        wait_seconds_max=WAIT_SECONDS_MAX,
        watches=watches,
        lists=[name for name in (*watches, *LISTS) if name in used],
        needs_resource="resource" in " ".join(watches.values()) or bool(used & READ_RESOURCES),
    )
    text = source.without_unused_methods(f"{helpers}\n\n{textwrap.indent(tests, source.INDENT)}")
    names = {part.id for part in ast.walk(ast.parse(text)) if isinstance(part, ast.Name)}
    for module in names & {"asyncio", "gc", "inspect", "pytest", "sys", "time"}:
        bundle.add_import(module)
    return bundle.file(calls.importing, text)


def _takes_time(failure: Failure) -> bool:
    """Without a clock a test is shorter, and calm is only so many turns of the loop."""
    events, commands = failure.events, failure.trace.case.commands
    if failure.law == "no-lost-slot":
        # The newcomers are counted before the last wait.
        commands = commands[:-1]
    # What comes only when the longest wait has run out did not wait for a timer.
    happenings = (each for event in events if event.reply for each in event.reply.events)
    return bool(
        failure.trace.config.timeout_ms
        or failure.trace.config.clock_creeps
        or "connections" in (failure.trace.features or ())
        or any(getattr(one, field, 0) for one in commands for field in ("after_ms", "wait_ms"))
        or any(each.at_ms % WAIT_MS_MAX for each in happenings)
    )


def _needs(failure: Failure) -> Iterator[str]:
    """The further members of the description that its test uses."""
    if "connections" in (failure.trace.features or ()):
        yield "connect"
    if failure.trace.config.timeout_ms or failure.law == "fails-for-a-reason":
        yield "timeout_error"
    if failure.law in ("true-free-count", *EMPTY_LISTS):
        yield "resource" if failure.law in EMPTY_LISTS else "free"
    for command in failure.trace.case.commands:
        match command:
            case say.Resize():
                yield "resize"
            case say.Close() | say.Shutdown():
                yield "close"
            case say.Release(is_broken=True):
                yield "discard"
