"""What each line of a request log says, in Mooncake's forms and in Dynamo's own."""

from pathlib import Path

from attrs import Factory, define, frozen

from schedref.conformance.errors import InputError
from schedref.invariants.text import listing
from schedref.simulation.queue import _rows
from schedref.simulation.queue._rows import ID, IDS, NUMBER, ROW, TEXT, WHOLE, Name, Row

DYNAMO_SCHEMA = "dynamo.request.trace.v1"
AGENTIC_SCHEMA = "dynamo.agentic_mooncake"
OTHER_EVENTS = ("request_payload", "tool_start", "tool_end", "tool_error")


@frozen
class Link:
    """A request is sent `delay_s` after another has ended, or has been sent."""

    # That one's id at first, and then its line.
    to: Name
    delay_s: float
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
    dependencies: tuple[Link, ...] = ()
    output_tokens: int = 0
    # A family or an explicit class, as a client would name it.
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
        if isinstance(row.get("event"), dict):
            row = Row(row["event"])
        schema = row.get("schema")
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
        if (kind := event.read("event_type", TEXT)) in OTHER_EVENTS:
            return
        if kind != "request_end":
            raise InputError(f"event_type: expected one of request_end, {listing(OTHER_EVENTS)}")
        request = event.required("request", ROW)
        replay = request.required("replay", ROW)
        self._state_block_size(replay, "trace_block_size")
        self.unsimulated.update(event.keys() & {"agent_context"})
        time_ms = request.required("request_received_ms", NUMBER)
        tokens = replay.required("input_length", WHOLE)
        blocks = replay.read("input_sequence_hashes", IDS, [])
        self._append(Record(line, time_ms, tokens, blocks), request)

    def _add_mooncake(self, line: int, row: Row) -> None:
        if "input_length" not in row and "hash_ids" not in row:
            raise InputError(f"input_length: missing; expected lines such as {_rows.EXAMPLE}")
        record = Record(
            line,
            row.read("timestamp", NUMBER),
            row.read("input_length", WHOLE),
            row.read("hash_ids", IDS, []),
            session=row.read("session_id", ID, ""),
            delay_ms=row.read("delay", NUMBER),
            output_tokens=row.read("output_length", WHOLE, 0),
            requested=row.read("policy_class", TEXT, ""),
            strict_priority=row.read("strict_priority", WHOLE, 0),
            priority_jump=row.read("priority_jump", _rows.SIGNED, 0),
        )
        if "wait_for" in row or "dependencies" in row:
            self.is_agentic = True
            delay_s = ((record.delay_ms or 0) + row.read("tool_wait_ms", NUMBER, 0)) / 1000
            awaited = [Link(name, delay_s) for name in row.read("wait_for", IDS, [])]
            record.dependencies = (*awaited, *map(_link, row.read("dependencies", _rows.ROWS, [])))
            # With `wait_for`, the timestamp is only what was recorded.
            record.time_ms = None if awaited else record.time_ms
        self.unsimulated.update(row.keys() & {"routing_constraints"})
        self._append(record, row)

    def _append(self, record: Record, row: Row) -> None:
        record.request_id, record.model = row.read("request_id", ID, ""), str(row.get("model", ""))
        record.cached_tokens = row.read("cached_tokens", WHOLE)
        self.all.append(record)

    def _state_block_size(self, row: Row, key: str) -> None:
        stated = row.required(key, _rows.SIZE)
        if self.block_tokens not in (None, stated):
            raise InputError(f"{key}: {stated:,}, but earlier lines say {self.block_tokens:,}")
        self.block_tokens = stated


def _link(row: Row) -> Link:
    if (trigger := row.read("trigger", TEXT)) not in ("completion", "dispatch"):
        raise InputError("trigger: expected completion or dispatch")
    delay_s = row.read("delay", NUMBER, 0) / 1000
    return Link(row.read("request_id", ID, ""), delay_s, trigger == "dispatch")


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
