"""Shrinking moves beyond deleting steps and lowering numbers."""

from collections.abc import Iterator
from typing import Any

from attrs import asdict, has

from schedref.conformance.case import Case
from schedref.model.capacity.messages import Command, Race, Register, Wait

ROUND_TTL_MS = 10_000


def simpler(case: Case) -> Iterator[Case]:
    if (ttl_ms := case.config.ttl_ms) and not ROUND_TTL_MS // 10 <= ttl_ms <= ROUND_TTL_MS:
        yield case.changed(object, lambda one: _rescaled(one, ttl_ms)).given(ttl_ms=ROUND_TTL_MS)
    for at, command in enumerate(case.commands):
        yield from (case.spliced(at, *plainer) for plainer in _plainer(command))
        if isinstance(command, Register):
            replicas = case.config.replicas.set(command.replica, command.limit)
            yield case.spliced(at).given(replicas=replicas)


def _plainer(command: Command) -> Iterator[tuple[Command, ...]]:
    if isinstance(command, Race):
        yield from ((command.first,), (command.second,), (command.first, command.second))
    elif isinstance(command, Wait) and command.racing:
        yield from ((command.racing,), (Wait(command.ms), command.racing))


def _rescaled(value: Any, ttl_ms: int) -> Any:
    """A command whose times stand to a round TTL as they stood to `ttl_ms`."""
    parts = asdict(value, recurse=False)
    for name, old in parts.items():
        if has(type(old)):
            parts[name] = _rescaled(old, ttl_ms)
        elif name.endswith("ms") and old:
            parts[name] = min(old * ROUND_TTL_MS // ttl_ms, 10**12)
    return type(value)(**parts)
