"""What an exported test of a load balancer asserts."""

from collections.abc import Iterator

from schedref.conformance.exporting.calls import CallReplay
from schedref.conformance.exporting.failure import Failure
from schedref.conformance.exporting.harness import HarnessExporter
from schedref.conformance.harness.balancer import BalancerWorld
from schedref.model.balancer.messages import Burst

_EACH_GETS_SOME = 'all(reply["picks"].values())'


class BalancerReplay(CallReplay):
    world_class = BalancerWorld


def _allowed(failure: Failure) -> Iterator[str]:
    if isinstance(failure.last.command, Burst):
        picked = '{name for name, picks in reply["picks"].items() if picks}'
        yield f"{picked} <= set(run.after.live)"
    else:
        yield 'reply["member"] in (None, *run.after.live)'


def _within_limit(failure: Failure) -> Iterator[str]:
    is_burst = isinstance(failure.last.command, Burst)
    load = 'max(reply["picks"].values())' if is_burst else 'run.after.load(reply["member"])'
    yield f"{load} <= {failure.trace.config.limit}"


def _choice(failure: Failure) -> Iterator[str]:
    """Against each other member with room, by the load for its weight, now or with one more."""
    yield '(member := reply["member"]) and (load := run.before.load)'
    yield f"(others := [m for m in run.after.live if load(m) < {failure.trace.config.limit}])"
    yield f"(weight := lambda name: {dict(failure.trace.config.weights)}.get(name, 1))"
    no_worse = "(load(member) + n) * weight(m) <= (load(m) + n) * weight(member)"
    against = f"[any({no_worse} for n in (0, 1)) for m in others if m != member]"
    yield f"all({against})" if failure.law == "least-loaded" else f"any({against} or [True])"


CONDITIONS = {
    "only-to-members": _allowed,
    "always-picks": 'reply["member"] or min(map(run.after.load, run.after.live)) >= {config.limit}',
    "least-loaded": _choice,
    "better-of-two": _choice,
    "no-starved-member": _EACH_GETS_SOME,
    "spreads-ties": _EACH_GETS_SOME,
    "weighted-shares": 'abs(reply["picks"][{name}] - {due}) <= {slack}',
    "within-limit": _within_limit,
    "dead-stay-out": _allowed,
    "load-returns-to-zero": 'reply["load"] == 0',
}

export = HarnessExporter(CONDITIONS, BalancerReplay)
