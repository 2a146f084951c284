"""The scope in which the policy file is searched exhaustively."""

from collections.abc import Sequence
from itertools import product

from schedref.invariants.actions import BoundedScope
from schedref.invariants.bounds import Bounds, Like, OneOf, Span
from schedref.invariants.policy.actions import PolicyActions
from schedref.invariants.policy.ledger import PolicyLedger
from schedref.model.immutable import frozen
from schedref.model.policy.machine import State
from schedref.model.policy.messages import Classify, Command, Config, Describe, Load
from schedref.model.policy.syntax import BYTES_MAX


def sample_file(starts: Sequence[int]) -> tuple[str, ...]:
    """Two families with buckets that start at these sizes, an explicit class, and a model."""
    return (
        "default_policy_family: f",
        "uncached_isl_buckets:",
        *(f"- {{min_tokens: {start}, bucket: b{at}}}" for at, start in enumerate(starts)),
        "policy_classes:",
        *(
            f"- {{name: {family}{at}, policy_family: {family}, cache_bucket: b{at}, quantum: 1}}"
            for family, at in product("gf", range(len(starts)))
        ),
        "- {name: x, quantum: 2, request_queue_limit_per_worker: 0}",
        "models: {m: {default_policy_family: g, uncached_isl_buckets: [{min_tokens: 0, bucket: b}],"
        " policy_classes: [{name: y, policy_family: g, cache_bucket: b, quantum: 1}]}}",
    )


@frozen
class PolicyScope(BoundedScope):
    buckets: int = 2

    actions = PolicyActions

    def describe(self) -> str:
        """In words, since the bounds hold whole files."""
        return (
            f"One file with two families, {self.buckets} buckets, an explicit class and a model: "
            "whole, with any one line left out or repeated, with a byte-order mark, and too long. "
            "Under each, every model and name with every size up to past the last bucket."
        )

    def worlds(self) -> list[Bounds]:
        lines = sample_file(range(0, 2 * self.buckets, 2))
        edits = product(range(len(lines)), (0, 2))
        edited = ((*lines[:at], *[lines[at]] * times, *lines[at + 1 :]) for at, times in edits)
        model, requested = OneOf(None, "m"), OneOf(None, "f", "g", "g0", "x")
        sizes = Span(0, 2 * self.buckets - 1)
        values = (
            Like(Load, lines=lines, encoding=OneOf("utf-8", "utf-8-sig")),
            Like(Load, lines=lines, trailing_spaces=BYTES_MAX),
            Like(Load, lines=OneOf(*edited)),
            Like(Describe, model=model),
            Like(Classify, model=model, requested=requested, uncached_tokens=sizes),
        )
        return [Bounds(Config(), values)]

    def admits(self, state: State, ledger: PolicyLedger, command: Command) -> bool:
        return ledger.file is None or not isinstance(command, Load)
