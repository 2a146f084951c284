"""A proof about the choice of a bucket."""

from collections.abc import Mapping

from schedref.invariants.policy.scope import sample_file
from schedref.invariants.proof import Proof
from schedref.invariants.symbolic import Path
from schedref.model.policy.machine import Policy
from schedref.model.policy.messages import Classify, Command, Config, Load

STARTS = ("second", "third", "fourth")


def _holds_the_size(machine: Policy, path: Path) -> bool:
    starts = [0]
    for name in STARTS:
        starts.append(path.integer(name))
        path.assume(starts[-2] < starts[-1])
    tokens = path.integer("tokens")
    place = machine.bucket(starts, tokens)
    return starts[place] <= tokens and (place == len(STARTS) or tokens < starts[place + 1])


def _witness(values: Mapping[str, int]) -> tuple[Config, list[Command]]:
    lines = sample_file([0, *(values[name] for name in STARTS)])
    return Config(), [Load(lines), Classify(uncached_tokens=values["tokens"])]


PROOFS = (
    Proof(
        "bucket-holds-the-size",
        "policy.class-by-rule",
        "The chosen bucket starts at or below the request's size, and the next one above it.",
        "four buckets; their starts and the size unbounded",
        ("the starts rise from 0", "the size is not negative"),
        _holds_the_size,
        _witness,
    ),
)
