"""What each line of a request log says, in Mooncake's forms and in Dynamo's own."""

from pathlib import Path

from attrs import Factory, define, frozen

from schedref.conformance.errors import InputError
from schedref.invariants.text import listing
from schedref.simulation.queue import _rows
from schedref.simulation.queue._rows import NUMBER_MAX, Name, Row

DYNAMO_SCHEMA = "dynamo.request.trace.v1"
AGENTIC_SCHEMA = "dynamo.agentic_mooncake"
OTHER_EVENTS = ("request_payload", "tool_start", "tool_end", "tool_error")


@frozen
class Dependency:
    request_id: Name
    delay_ms: float
    on_dispatch: bool = False


@define
class Record:
    line: int
    time_ms: float | None
    tokens: int | None
    blocks: list[Name]
    request_id: Name = ""
    session: Name = ""
    delay_ms: float | None = None
    dependencies: tuple[Dependency, ...] = ()
    output_tokens: int = 0
    requested: str = ""
    strict_priority: int = 0
    priority_jump: float = 0
    model: str = ""
    # As the real router recorded it.
    cached_tokens: int | None = None


@define
class Records:
    all: list[Record] = Factory(list)
    block_tokens: int | None = None
    # Rows name what they wait for, so a shared session implies no order.
    is_agentic: bool = False
    is_dynamos: bool = False
    unsimulated: set[str] = Factory(set)

    def add(self, line: int, row: Row) -> None:
        if isinstance(row.fields.get("event"), dict):
            row = row.section("event")
        schema = row.fields.get("schema")
        if schema == AGENTIC_SCHEMA:
            self.is_agentic = True
            self._state_block_size(row, "block_size")
        elif schema == DYNAMO_SCHEMA:
            self._add_event(line, row)
        elif str(schema).startswith("dynamo."):
            raise InputError(f"schema: expected {DYNAMO_SCHEMA} or {AGENTIC_SCHEMA}")
        else:
            self._add_mooncake(line, row)

    def _add_event(self, line: int, event: Row) -> None:
        self.is_dynamos = True
        if event.text("event_type") in OTHER_EVENTS:
            return
        if event.text("event_type") != "request_end":
            raise InputError(f"event_type: expected one of request_end, {listing(OTHER_EVENTS)}")
        request = event.section("request")
        replay = request.section("replay")
        self._state_block_size(replay, "trace_block_size")
        self.unsimulated.update(event.fields.keys() & {"agent_context"})
        time_ms, tokens = request.number("request_received_ms"), replay.whole("input_length")
        blocks = replay.ids("input_sequence_hashes")
        self._append(Record(line, time_ms, tokens, blocks, request.id("request_id")), request)

    def _add_mooncake(self, line: int, row: Row) -> None:
        if "input_length" not in row and "hash_ids" not in row:
            raise InputError(f"input_length: missing; expected lines such as {_rows.EXAMPLE}")
        record = Record(
            line,
            row.number("timestamp") if "timestamp" in row else None,
            row.whole("input_length") if "input_length" in row else None,
            row.ids("hash_ids"),
            row.id("request_id"),
            row.id("session_id"),
            row.number("delay") if "delay" in row else None,
            output_tokens=row.whole("output_length", 0),
            requested=row.text("policy_class"),
            strict_priority=row.whole("strict_priority", 0),
            priority_jump=row.number("priority_jump", 0, least=-NUMBER_MAX),
        )
        if "wait_for" in row or "dependencies" in row:
            self.is_agentic = True
            record.dependencies = (*_awaited(row), *map(_dependency, row.sections("dependencies")))
            # With `wait_for`, the timestamp is only what was recorded.
            record.time_ms = None if row.ids("wait_for") else record.time_ms
        if "routing_constraints" in row:
            self.unsimulated.add("routing_constraints")
        self._append(record, row)

    def _append(self, record: Record, row: Row) -> None:
        record.model = str(row.fields.get("model", ""))
        record.cached_tokens = row.whole("cached_tokens") if "cached_tokens" in row else None
        self.all.append(record)

    def _state_block_size(self, row: Row, key: str) -> None:
        stated = row.whole(key, least=1)
        if self.block_tokens not in (None, stated):
            raise InputError(f"{key}: {stated:,}, but earlier lines say {self.block_tokens:,}")
        self.block_tokens = stated


def _awaited(row: Row) -> list[Dependency]:
    delay_ms = row.number("delay", 0) + row.number("tool_wait_ms", 0)
    return [Dependency(name, delay_ms) for name in row.ids("wait_for")]


def _dependency(row: Row) -> Dependency:
    if (trigger := row.text("trigger")) not in ("completion", "dispatch"):
        raise InputError("trigger: expected completion or dispatch")
    return Dependency(row.id("request_id"), row.number("delay", 0), trigger == "dispatch")


def read(path: Path) -> Records:
    records = Records()
    for number, line in _rows.lines(path):
        try:
            records.add(number, _rows.parse(line))
        except InputError as error:
            raise InputError(f"line {number}: {error}") from error
    if not records.all:
        raise InputError(f"no requests; expected lines such as {_rows.EXAMPLE}")
    return records
