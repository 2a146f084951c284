"""Shrinking moves beyond deleting steps and lowering numbers."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from attrs import asdict, evolve, has

from schedref.conformance.case import Case
from schedref.model.capacity.messages import Command, Race, Register, Wait

ROUND_TTL_MS = 10_000


def simpler(case: Case) -> Iterator[Case]:
    config, commands = case.config, case.commands
    if config.ttl_ms and not ROUND_TTL_MS // 10 <= config.ttl_ms <= ROUND_TTL_MS:
        rescaled = tuple(_rescaled(command, config.ttl_ms) for command in commands)
        yield Case(evolve(config, ttl_ms=ROUND_TTL_MS), rescaled)
    for position, command in enumerate(commands):
        before, after = commands[:position], commands[position + 1 :]
        for plainer in _plainer(command):
            yield Case(config, (*before, *plainer, *after))
        if isinstance(command, Register):
            replicas = config.replicas.set(command.replica, command.limit)
            yield Case(evolve(config, replicas=replicas), (*before, *after))
    for position, (first, second) in enumerate(pairwise(commands)):
        if isinstance(first, Wait) and isinstance(second, Wait) and not first.racing:
            both = Wait(min(first.ms + second.ms, 10**12), second.racing)
            yield Case(config, (*commands[:position], both, *commands[position + 2 :]))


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
