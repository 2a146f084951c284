"""The requests of a log: their sizes, their order, what is cached, and their classes."""

import math
import random
from collections.abc import Mapping
from pathlib import Path

from attrs import define, frozen

from schedref.conformance.errors import InputError
from schedref.invariants.text import count
from schedref.simulation.queue import _order, _records, _rows

MOONCAKE_BLOCK_TOKENS = 512
_UNSIMULATED = {
    "routing_constraints": "routing_constraints are not simulated: any worker takes any request.",
    "agent_context": "Requests with an agent_context arrive as recorded, even where the agent "
    "would have waited for an earlier answer.",
}


@define
class Request:
    """One that comes `after` others arrives at `arrival_s` only if they take no time."""

    arrival_s: float
    tokens: int
    blocks: list[float | str]
    # A family or an explicit class, as a client would name it.
    requested: str | None
    strict_priority: int
    priority_jump: float
    cached_tokens: int = 0
    line: int = 0
    after: tuple[_order.Link, ...] = ()
    # Of its tokens, those that earlier turns of its session stand for.
    carried_tokens: int = 0
    model: str = ""


@frozen
class RequestLog:
    """The requests are in order of arrival, the first at time zero."""

    requests: list[Request]
    block_tokens: int
    warnings: tuple[str, ...]


def read_log(
    path: Path, block_tokens: int | None = None, *, uses_cache: bool = True, deltas: bool = False
) -> RequestLog:
    """With `deltas`, a later turn holds only what it adds to its session."""
    try:
        records = _records.read(path)
        stated = records.block_tokens or block_tokens
        if block_tokens not in (None, stated):
            raise InputError(f"its blocks have {stated:,} tokens, so leave out --block-tokens")
        needs_size = uses_cache or any(one.tokens is None for one in records.all)
        size = stated or _infer_block_tokens(records.all if needs_size else [])
        requests = _requests(records, size, deltas=deltas)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    warnings = [_UNSIMULATED[name] for name in sorted(records.unsimulated)]
    if not stated and size != MOONCAKE_BLOCK_TOKENS:
        warnings.append(f"By the lengths, each hash id stands for {count(size, 'token')}.")
    elif uses_cache and (problem := _misfit(records.all, size)):
        warnings.append(f"The cached tokens may be wrong. On {problem}.")
    if uses_cache:
        recorded = {one.line: one.cached_tokens for one in records.all}
        _find_cached(requests, size, recorded)
    return RequestLog(requests, size, tuple(warnings))


def _misfit(records: list[_records.Record], block_tokens: int) -> str:
    """The first row that cannot have blocks of this size. A last, partial block may lack its id."""
    for record in records:
        ids, tokens = len(record.blocks), record.tokens
        if ids and tokens is not None and abs(ids * block_tokens - tokens) >= block_tokens:
            return (
                f"line {record.line}: {count(ids, 'hash id')} of {count(block_tokens, 'token')} "
                f"cannot be {count(tokens, 'token')}"
            )
    return ""


def _infer_block_tokens(records: list[_records.Record]) -> int:
    """How many tokens each of `hash_ids` stands for. Mooncake's rows do not say."""
    if not (problem := _misfit(records, MOONCAKE_BLOCK_TOKENS)):
        return MOONCAKE_BLOCK_TOKENS
    sizes = {(one.tokens, len(one.blocks)) for one in records if one.blocks and one.tokens}
    # The sizes at which every row has one id for each block that it begins.
    least = max((-(-tokens // ids) for tokens, ids in sizes), default=1)
    most = min(((tokens - 1) // (ids - 1) for tokens, ids in sizes if ids > 1), default=0)
    power_of_two = 1 << (least - 1).bit_length()
    if least == most or power_of_two <= most:
        return min(power_of_two, most)
    cause = (
        f"any size from {least:,} to {most:,} fits" if least < most else "the log shows no one size"
    )
    raise InputError(f"{problem}, and {cause}; give --block-tokens, or --no-cache")


def _requests(records: _records.Records, block_tokens: int, *, deltas: bool) -> list[Request]:
    links = _order.links(records)
    if deltas and (records.is_agentic or not links):
        raise InputError("--deltas is for later turns that share a session_id, and it has none")
    start_ms = min(one.time_ms for one in records.all if one.time_ms is not None)
    requests = {
        one.line: Request(
            0 if one.time_ms is None else (one.time_ms - start_ms) / 1000,
            len(one.blocks) * block_tokens if one.tokens is None else one.tokens,
            one.blocks,
            one.requested or None,
            one.strict_priority,
            one.priority_jump,
            line=one.line,
            model=one.model,
        )
        for one in records.all
    }
    outputs = {one.line: one.output_tokens for one in records.all if deltas}
    for line, after in links.items():
        # Moved to the end, it follows what it waits for even if their times are equal.
        request = requests[line] = requests.pop(line)
        request.after = after
        for link in after:
            request.arrival_s = max(request.arrival_s, requests[link.line].arrival_s + link.delay_s)
            if deltas:
                request.carried_tokens = requests[link.line].tokens + outputs[link.line]
                request.tokens, request.blocks = request.tokens + request.carried_tokens, []
    return sorted(requests.values(), key=lambda request: request.arrival_s)


def _find_cached(
    requests: list[Request], block_tokens: int, recorded: Mapping[int, int | None]
) -> None:
    """Unless the log says, a prefix is cached if earlier requests for the model had its blocks."""
    caches: dict[str, set[float | str]] = {}
    for request in requests:
        blocks, seen = request.blocks, caches.setdefault(request.model, set())
        shared = next((at for at, block in enumerate(blocks) if block not in seen), len(blocks))
        stated = recorded[request.line]
        cached = request.carried_tokens + shared * block_tokens if stated is None else stated
        request.cached_tokens = min(request.tokens, cached)
        seen.update(blocks)


def read_mix(text: str, names: Mapping[str, object]) -> dict[str, float]:
    """`a=3,b=1`, or `a,b` for equal parts."""
    mix: dict[str, float] = {}
    for part in filter(str.strip, text.split(",")):
        name, has_weight, weight = map(str.strip, part.partition("="))
        if name not in names or name in mix:
            cause = "stands twice" if name in mix else "is no family or explicit class"
            raise InputError(f"--classes: {name!r} {cause}; the policy has {', '.join(names)}")
        try:
            mix[name] = float(weight.removesuffix("%")) if has_weight else 1.0
        except ValueError:
            mix[name] = math.nan
        if not 0 < mix[name] <= _rows.NUMBER_MAX:
            raise InputError(f"--classes: {name}: expected a number above 0, found {weight!r}")
    if not mix:
        raise InputError(f"--classes: expected NAME=PART,...; the policy has {', '.join(names)}")
    return mix


def assign(requests: list[Request], mix: Mapping[str, float], seed: int) -> None:
    """Gives a name, at random, to each request that has none."""
    unnamed = [request for request in requests if request.requested is None]
    names = random.Random(seed).choices(list(mix), list(mix.values()), k=len(unnamed))
    for request, name in zip(unnamed, names, strict=True):
        request.requested = name
