"""The requests of a log: their sizes, their order, what is cached, and their classes."""

import math
import random
from collections.abc import Mapping
from pathlib import Path

from attrs import define

from schedref.conformance.errors import InputError, reading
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

    record: _records.Record
    arrival_s: float
    tokens: int
    cached_tokens: int = 0
    after: tuple[_records.Link, ...] = ()
    # Of its tokens, those that earlier turns of its session stand for.
    carried_tokens: int = 0


def read_log(
    path: Path, block_tokens: int | None = None, *, uses_cache: bool = True, deltas: bool = False
) -> tuple[list[Request], list[str]]:
    """The requests in order of arrival, the first at time zero, and warnings about the log.

    With `deltas`, a later turn holds only what it adds to its session.
    """
    with reading(path):
        records = _records.read(path)
        stated = records.block_tokens or block_tokens
        if block_tokens not in (None, stated):
            raise InputError(f"its blocks have {stated:,} tokens, so leave out --block-tokens")
        needs_size = uses_cache or any(one.tokens is None for one in records.all)
        size = stated or _infer_block_tokens(records.all if needs_size else [])
        requests = _requests(records, size, deltas=deltas)
    warnings = [_UNSIMULATED[name] for name in sorted(records.unsimulated)]
    if not stated and size != MOONCAKE_BLOCK_TOKENS:
        warnings.append(f"By the lengths, each hash id stands for {count(size, 'token')}.")
    elif uses_cache and (problem := _misfit(records.all, size)):
        warnings.append(f"The cached tokens may be wrong. On {problem}.")
    if uses_cache:
        _find_cached(requests, size)
    return requests, warnings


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
    requests: dict[_rows.Name, Request] = {}
    for one in records.all:
        arrival_s = 0 if one.time_ms is None else (one.time_ms - start_ms) / 1000
        tokens = len(one.blocks) * block_tokens if one.tokens is None else one.tokens
        requests[one.line] = Request(one, arrival_s, tokens)
    for line, after in links.items():
        # Moved to the end, it follows what it waits for even if their times are equal.
        request = requests[line] = requests.pop(line)
        request.after = after
        for link in after:
            earlier = requests[link.to]
            request.arrival_s = max(request.arrival_s, earlier.arrival_s + link.delay_s)
            if deltas:
                request.carried_tokens = earlier.tokens + earlier.record.output_tokens
                request.tokens, request.record.blocks = request.tokens + request.carried_tokens, []
    return sorted(requests.values(), key=lambda request: request.arrival_s)


def _find_cached(requests: list[Request], block_tokens: int) -> None:
    """Unless the log says, a prefix is cached if earlier requests for the model had its blocks."""
    caches: dict[str, set[float | str]] = {}
    for request in requests:
        blocks, seen = request.record.blocks, caches.setdefault(request.record.model, set())
        shared = next((at for at, block in enumerate(blocks) if block not in seen), len(blocks))
        stated = request.record.cached_tokens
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
    unnamed = [request.record for request in requests if not request.record.requested]
    names = random.Random(seed).choices(list(mix), list(mix.values()), k=len(unnamed))
    for record, name in zip(unnamed, names, strict=True):
        record.requested = name
