"""Writes a trace as a test that runs the library on asyncio's own event loop."""

import ast
import inspect
import os
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from typing import Any

from attrs import frozen

from schedref.conformance import registry
from schedref.conformance.components.pool.story import deed
from schedref.conformance.errors import InputError
from schedref.conformance.exporting import source
from schedref.conformance.formats import files
from schedref.conformance.formats.trace import Trace
from schedref.conformance.running.open import TargetSpec
from schedref.invariants.pool.laws import GRACE_MS, PoolEvent
from schedref.invariants.pool.ledger import ASKING, DISCARDING, HOLDING, RELEASING
from schedref.invariants.text import printable
from schedref.model.pool.messages import (
    Answer,
    Ask,
    Calm,
    Cancel,
    Close,
    Drain,
    Expire,
    Refill,
    Release,
    Resize,
    What,
)
from schedref.pools._server import Connection, Server

# The test sleeps through a timeout for real, so that is made this short, and all else in step.
TIMEOUT_SECONDS = 2
PATIENCE_SECONDS = 2
IMPORTS = [f"import {name}" for name in ("asyncio", "gc", "inspect", "sys", "time", "types")]
BORROWING = """\
# The module needs no more of schedref than the stand-ins above.
stand_in = types.SimpleNamespace(Pool=Pool, Connection=Connection)
sys.modules.setdefault("schedref.pools", stand_in)
import {module} as described  # noqa: E402
if sys.modules["schedref.pools"] is stand_in:
    del sys.modules["schedref.pools"]"""


@frozen
class _Subject:
    """The user's class, as the test gets at it."""

    expression: str
    imports: list[str]
    definitions: str
    ways: set[str]


def export(trace: Trace, spec: TargetSpec) -> str:
    component = registry.component(trace.component)
    law, _ = source.broken_law(trace)
    subject, events = _subject(spec), source.events(component, trace)
    script, timeout_ms = _Script(trace), trace.config.timeout_ms
    steps = [*script.opening(subject), *(line for one in events for line in script.step(one))]
    imports = dict.fromkeys([*subject.imports, *IMPORTS, "import pytest"])
    return source.pytest_file(
        component,
        trace,
        steps,
        list(script.checks(law, events[-1])),
        imports="\n\n".join(
            "\n".join(group)
            for _, group in groupby(sorted(imports, key=_import_order), _is_third_party)
        ),
        fakes="\n\n".join(map(inspect.getsource, (Connection, Server))).rstrip(),
        subject=subject.definitions,
        ways=subject.ways,
        timeout_s=timeout_ms and TIMEOUT_SECONDS,
        patience_s=TIMEOUT_SECONDS * GRACE_MS / timeout_ms if timeout_ms else PATIENCE_SECONDS,
        discards=any(isinstance(one.command, Release) and one.command.is_broken for one in events),
        notes_grants=law in ("within-limit", "never-shared"),
        compares_resources=law in ("never-shared", "discarded-stays-out"),
    )


def _is_third_party(line: str) -> bool:
    return line.split()[1].partition(".")[0] not in sys.stdlib_module_names


def _import_order(line: str) -> tuple[bool, bool, bool, str]:
    return "__future__" not in line, _is_third_party(line), line.startswith("from"), line


def _subject(spec: TargetSpec) -> _Subject:
    """A module that only describes a pool is copied. One that may implement it is imported."""
    ready_made = registry.component("pool").adapters.get(spec.name)
    if not (ready_made or spec.location):
        raise InputError("export needs a ready-made --target, or a Pool class as module:attribute")
    module, _, attribute = (ready_made or spec.name).partition(":")
    if not all(part.isidentifier() for part in f"{module}.{attribute}".split(".")):
        raise InputError(f"--target {spec.name}: expected module:attribute")
    text = _source_of(module, is_ours=bool(ready_made))
    nodes = ast.parse(text).body
    classes = {node.name: node for node in nodes if isinstance(node, ast.ClassDef)}
    if attribute not in classes or not (ready_made or all(map(_only_describes, nodes))):
        borrowing = BORROWING.format(module=module)
        return _Subject(f"described.{attribute}", [], borrowing, {"use", "acquire"})
    imports = [node for node in nodes if isinstance(node, (ast.Import, ast.ImportFrom))]
    lines, last = text.splitlines(), imports[-1].end_lineno
    methods = {getattr(node, "name", "") for node in classes[attribute].body}
    return _Subject(
        attribute,
        [line for line in map(ast.unparse, imports) if not line.startswith("from schedref.pools ")],
        "\n".join(lines[last:]).strip(),
        methods & {"use", "acquire"} or {"use", "acquire"},
    )


def _source_of(module: str, *, is_ours: bool) -> str:
    if is_ours and (found := find_spec(module)) and found.origin:
        return files.read_text(Path(found.origin))
    folders = ["", *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    paths = (Path(folder, *module.split(".")).with_suffix(".py") for folder in folders)
    return next((files.read_text(path) for path in paths if path.is_file()), "")


def _only_describes(node: ast.stmt) -> bool:
    match node:
        case ast.ClassDef(bases=[ast.Name(id="Pool")]) | ast.Expr(value=ast.Constant()):
            return True
        case ast.ImportFrom(module="schedref.pools", names=names):
            return all(alias.asname is None for alias in names)
        case ast.Import() | ast.ImportFrom(level=0):
            return "schedref" not in ast.unparse(node)
    return False


class _Script:
    def __init__(self, trace: Trace) -> None:
        self._config = trace.config
        self._features = trace.features or frozenset()
        self._has_server = "connections" in self._features
        self._variables = source.Variables()
        self._is_within_turn = False
        self._is_slow = False

    def _name(self, caller: str) -> str:
        return self._variables("caller", caller.lower() if caller.isupper() else f"_{caller}")

    def _names(self, callers: Any) -> str:
        return f"[{', '.join(map(self._name, callers))}]"

    def opening(self, subject: _Subject) -> Iterator[str]:
        yield f"subject = {subject.expression}()"
        if subject.expression.startswith("described."):
            yield "subject.timeout = Pool.timeout"
        if self._has_server:
            yield from ("server = Server()", "subject.connect = server.connect")
        yield f"pool = loop.run_until_complete(called(subject.create, {self._config.limit}))"
        yield from ("settle()", "")

    def step(self, event: PoolEvent) -> Iterator[str]:
        command, limit = event.command, event.after.limit
        if event.before.is_closed:
            return
        yield f"# {printable(deed(command))}"
        if not isinstance(command, (Calm, Drain, Refill, Close)):
            if self._config.is_slow and not self._is_slow:
                self._is_slow = True
                yield "server.is_slow = True"
            yield from self._move(event)
            yield from self._run(command.then, event.reply.turns if event.reply else ())
            return
        self._is_within_turn = False
        if self._is_slow:
            self._is_slow = False
            yield "server.speed_up()"
        if isinstance(command, Refill):
            yield from (f"refill(subject, pool, {limit})", 'holders = at("holding")')
            yield f"send_all_away({limit})"
        elif isinstance(command, Close):
            yield f"send_all_away({limit})"
            yield from ("closing = loop.create_task(called(subject.close, pool))", "settle()")
        else:
            yield f"{'calm' if isinstance(command, Calm) else 'drain'}({limit})"

    def _move(self, event: PoolEvent) -> Iterator[str]:
        command, callers = event.command, event.before.callers
        if isinstance(command, Ask):
            if command.after_ms and self._config.timeout_ms:
                yield f"time.sleep({TIMEOUT_SECONDS * command.after_ms / self._config.timeout_ms})"
            if command.caller not in callers:
                yield f"{self._name(command.caller)} = Caller(subject, pool)"
        elif isinstance(command, Resize):
            yield f"loop.create_task(called(subject.resize, pool, {command.limit}))"
        elif isinstance(command, Answer) and self._has_server:
            yield f"server.answer({command.position}, accepts={not command.fails})"
        elif isinstance(command, (Cancel, Release, Expire)) and command.caller in callers:
            name, seen = self._name(command.caller), callers[command.caller]
            if isinstance(command, Cancel):
                yield f"{name}.cancel()"
            elif isinstance(command, Release) and seen.stage == HOLDING:
                yield f"{name}.{'discard' if command.is_broken else 'release'}()"
            elif isinstance(command, Expire) and seen.deadline_ms is not None:
                yield f"run_out_of_time({name})"

    def _run(self, pause: Any, turns: tuple[int, ...]) -> Iterator[str]:
        if pause is None:
            self._is_within_turn = False
            yield "settle()"
            return
        whole = pause.turns
        if self._is_within_turn and whole and turns:
            whole -= 1
            yield f"callbacks({turns[0]})"
        if whole:
            yield "turn()" if whole == 1 else f"turn({whole})"
        if pause.callbacks:
            yield f"callbacks({turns[-1] if turns else pause.callbacks})"
        if pause.turns or pause.callbacks:
            self._is_within_turn = bool(pause.callbacks)

    def checks(self, law: str, event: PoolEvent) -> Iterator[str]:
        """What the law asks at the last step, in terms that hold for any lawful pool."""
        told, after = event.before.told(event.command), event.after
        if law in ("within-limit", "never-shared", "discarded-stays-out", "no-lost-slot"):
            yield from self._check_holders(law, event)
        elif law in ("cancellation-ends", "release-returns", "timeout-ends", "fails-for-a-reason"):
            yield from self._check_endings(law, event)
        elif law == "no-idle-wait":
            yield f'assert len(at("holding")) >= {after.limit} or not at("asking")'
        elif law == "first-come":
            for name, seen in after.callers.items():
                if seen.passed_by:
                    first, later = self._name(name), self._name(seen.passed_by)
                    yield f'assert {first} not in at("asking") or {later}.stage == "asking"'
        elif law == "true-free-count":
            yield "free = loop.run_until_complete(called(subject.free, pool))"
            yield f'assert max(0, free) == max(0, {told.limit} - len(at("holding")))'
        elif law == "no-lost-connection" and isinstance(event.command, Close):
            yield from ("wait_while(lambda: server.open)", "assert not server.open")
        elif law == "no-lost-connection":
            yield from ("for each in callers:", "    del each.task  # Its error keeps its frames.")
            yield "gc.collect()"
            yield "kept = [each for each in gc.get_objects() if type(each) is Connection]"
            yield "assert server.open <= {each.number for each in kept if each._server is server}"
        elif law == "no-task-left":
            left = "asyncio.all_tasks(loop) - {each.task for each in callers}"
            yield from (f"wait_while(lambda: {left})", f"assert not {left}")
        elif law == "responds" and isinstance(event.command, Close):
            yield "closing.result()"
        else:
            raise InputError(f"a trace of pool that breaks {law or 'no law'} cannot be exported")

    def _check_holders(self, law: str, event: PoolEvent) -> Iterator[str]:
        is_refill, limit = isinstance(event.command, Refill), event.after.limit
        granted = [each.caller for each in event.reply.events if each.what is What.GRANTED]
        group = "holders" if is_refill else self._names(granted)
        if law == "no-lost-slot" or (law == "within-limit" and is_refill):
            yield f"assert len(holders) == {limit}"
        elif law == "within-limit":
            ceiling = event.before.told(event.command).ceiling
            yield from (f"for each in {group}:", f"    assert len(each.held_beside) < {ceiling}")
        elif law == "never-shared":
            yield f"for each in {group}:"
            yield "    assert all(other.resource != each.resource for other in each.held_beside)"
        else:
            yield 'served = [each for each in callers if each.stage != "asking"]'
            yield "for broken in (each for each in served if each.is_broken):"
            yield f"    later = [each for each in {group} if each in served and each != broken]"
            yield "    assert all(each.resource != broken.resource for each in later)"

    def _check_endings(self, law: str, event: PoolEvent) -> Iterator[str]:
        told, after = event.before.told(event.command), event.after
        if self._is_slow:
            yield "server.speed_up()"
        for caller, seen in told.callers.items():
            name, now = self._name(caller), after.callers.get(caller)
            if law == "cancellation-ends" and seen.is_cancelled:
                yield f"wait_while(lambda: not {name}.task.done())"
                yield f"assert {name}.task.done()"
                yield f'assert not ({name}.is_cancelled and outcome({name}) == "done")'
            elif law == "release-returns" and now and now.stage in (RELEASING, DISCARDING):
                yield f'assert {name} not in at("releasing")'
            elif law == "timeout-ends" and seen.stage == ASKING and told.is_overdue(seen):
                yield f'wait_while(lambda: {name} in at("asking"), 2 * TIMEOUT)'
                yield f'assert {name} not in at("asking")'
            elif law == "fails-for-a-reason" and now is None:
                errors = "subject.full_error" + ", subject.timeout_error" * told.is_overdue(seen)
                yield f"assert isinstance(outcome({name}), (str, {errors}))"
                if not seen.is_cancelled:
                    yield f'assert outcome({name}) != "cancelled"'
