"""How many tokens each of a request's `hash_ids` stands for. Mooncake's rows do not say."""

from schedref.conformance.errors import InputError
from schedref.invariants.text import count
from schedref.simulation.queue._records import Record

MOONCAKE_BLOCK_TOKENS = 512


def misfit(records: list[Record], block_tokens: int) -> str:
    """The first row that cannot have blocks of this size. A last, partial block may lack its id."""
    for record in records:
        ids, tokens = len(record.blocks), record.tokens
        if ids and tokens is not None and abs(ids * block_tokens - tokens) >= block_tokens:
            return (
                f"line {record.line}: {count(ids, 'hash id')} of {count(block_tokens, 'token')} "
                f"cannot be {count(tokens, 'token')}"
            )
    return ""


def infer(records: list[Record]) -> int:
    if not (problem := misfit(records, MOONCAKE_BLOCK_TOKENS)):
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
