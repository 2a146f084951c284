"""Which requests wait for which: the turns of a session, and stated dependencies."""

from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from attrs import evolve

from schedref.conformance.errors import InputError
from schedref.simulation.queue._records import Link, Record, Records
from schedref.simulation.queue._rows import Name

Links = Iterator[tuple[Name, tuple[Link, ...]]]


def links(records: Records) -> dict[Name, tuple[Link, ...]]:
    """By line, each after those that it waits for. A later turn loses its timestamp."""
    lines = _lines_by_id(records.all) if records.is_agentic or records.is_dynamos else {}
    found = dict(_stated(records.all, lines) if records.is_agentic else _turns(records.all))
    for record in records.all:
        if record.time_ms is None and record.line not in found:
            raise InputError(
                f"line {record.line}: timestamp: missing; only a request that follows another, "
                "as by its session_id, can do without"
            )
    graph = {line: [link.to for link in each] for line, each in found.items()}
    try:
        return {one: found[one] for one in TopologicalSorter(graph).static_order() if one in found}
    except CycleError as error:
        raise InputError(f"line {min(error.args[1])}: it waits for itself, in a cycle") from error


def _lines_by_id(records: list[Record]) -> dict[Name, int]:
    lines: dict[Name, int] = {}
    for one in records:
        if one.request_id != "" and lines.setdefault(one.request_id, one.line) != one.line:
            raise InputError(f"line {one.line}: request_id: as on line {lines[one.request_id]}")
    return lines


def _stated(records: list[Record], lines: dict[Name, int]) -> Links:
    for record in records:
        for name in (one.to for one in record.dependencies if one.to not in lines):
            shown = repr(str(name)[:80])
            raise InputError(f"line {record.line}: it waits for {shown}, which no line has")
        if record.dependencies:
            yield record.line, tuple(evolve(one, to=lines[one.to]) for one in record.dependencies)


def _turns(records: list[Record]) -> Links:
    sessions: dict[Name, list[Record]] = defaultdict(list)
    for record in records:
        if record.delay_ms and record.session not in sessions:
            raise InputError(f"line {record.line}: delay: no earlier line has this session_id")
        if record.session != "":
            sessions[record.session].append(record)
    for turns in sessions.values():
        if all(turn.time_ms is not None for turn in turns):
            turns.sort(key=lambda turn: turn.time_ms or 0)
        last_ms = turns[0].time_ms or 0
        for before, turn in pairwise(turns):
            time_ms = last_ms if turn.time_ms is None else turn.time_ms
            delay_ms = time_ms - last_ms if turn.delay_ms is None else turn.delay_ms
            if delay_ms < 0:
                raise InputError(f"line {turn.line}: timestamp: before that of an earlier turn")
            last_ms, turn.time_ms = time_ms, None
            yield turn.line, (Link(before.line, delay_ms / 1000),)
