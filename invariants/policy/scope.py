"""The scope in which the policy file is searched exhaustively."""

from collections.abc import Iterable, Sequence
from itertools import product

from schedref.invariants.policy.ledger import PolicyLedger
from schedref.invariants.scope import Scope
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
class PolicyScope(Scope):
    buckets: int = 2

    def describe(self) -> str:
        return (
            f"One file with two families, {self.buckets} buckets, an explicit class and a model: "
            "whole, with any one line left out or repeated, with a byte-order mark, and too long. "
            "Under each, every model and name with every size up to past the last bucket."
        )

    def configs(self) -> Iterable[Config]:
        return (Config(),)

    def commands(self, state: State, ledger: PolicyLedger) -> Iterable[Command]:
        if ledger.file is None:
            lines = sample_file(range(0, 2 * self.buckets, 2))
            yield from (Load(lines), Load(lines, encoding="utf-8-sig"))
            yield Load(lines, trailing_spaces=BYTES_MAX)
            for at, times in product(range(len(lines)), (0, 2)):
                yield Load((*lines[:at], *[lines[at]] * times, *lines[at + 1 :]))
        for model in (None, "m"):
            yield Describe(model)
            for name, tokens in product((None, "f", "g", "g0", "x"), range(2 * self.buckets)):
                yield Classify(model, name, tokens)
