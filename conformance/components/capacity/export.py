"""What an exported test of the capacity queue asserts.

The conditions count the real grants, so any tie may go either way.
"""

from collections.abc import Callable, Iterator
from typing import Any

from schedref.conformance.exporting.failure import Failure
from schedref.conformance.exporting.harness import HarnessExporter
from schedref.conformance.exporting.replay import Replay
from schedref.conformance.exporting.source import literal


class CapacityReplay(Replay):
    def reset(self, /, **config: Any) -> None:
        super().reset(**config)
        self.waiting: set[str] = set()
        # The replica whose token each holder has.
        self.holding: dict[str, str] = {}

    def step(self, /, **command: Any) -> None:
        super().step(**command)
        for action in (command, *map(command.get, ("first", "second", "racing"))):
            match action:
                case {"type": "acquire", "caller": caller} if caller not in self.holding:
                    self.waiting.add(caller)
                case {"type": "cancel", "caller": caller}:
                    self.waiting.discard(caller)
                case {"type": "release", "caller": caller}:
                    self.holding.pop(caller, None)
                case {"type": "router_dies"}:
                    self.waiting, self.holding = set(), {}
        for answer in self.replies[-1]["answers"]:
            self.waiting.discard(answer["caller"])
            if answer["replica"]:
                self.holding[answer["caller"]] = answer["replica"]

    def holders(self, replica: str, among: list[str] | None = None) -> int:
        callers = self.holding if among is None else among
        return sum(self.holding.get(caller) == replica for caller in callers)

    def taken(self, replica: str) -> int:
        """How many of its tokens the queue counts as out."""
        return int(self.replies[-1].get("in_flight", {}).get(replica, 0))

    def is_answered_by(self, caller: str, at_ms: int) -> bool:
        """The time counts from the start of the last step."""
        late = [each["caller"] for each in self.replies[-1]["answers"] if each["at_ms"] > at_ms]
        return caller not in self.waiting and caller not in late


def _by_kind(usual: str, **kinds: str) -> Callable[[Failure], Iterator[str]]:
    """A wait that never ends has no subjects, and so no condition."""

    def conditions(failure: Failure) -> Iterator[str]:
        if subjects := {name: literal(value) for name, value in failure.subjects.items()}:
            text = kinds.get(failure.kind, usual)
            # A router may be probing, and then sees holders that the queue no longer counts.
            if text == _SERVED and failure.last.after.config.router:
                text += " or run.holders({replica}) >= {limit}"
            yield text.format_map(subjects)

    return conditions


_GRANTED = "run.holding.get({caller})"
_ANSWERED = "run.is_answered_by({caller}, {at_ms})"
_HOLDERS = "run.holders({replica}, {holders})"
_WITHIN_LIMIT = _GRANTED + " != {replica} or not " + _ANSWERED + " or " + _HOLDERS + " < {limit}"
_CONSERVED = "run.taken({replica}) <= run.holders({replica}) + {travelling}"
_COUNTED = "run.taken({replica}) >= " + _HOLDERS
_SERVED = _GRANTED + " or run.taken({replica}) >= {limit}"

CONDITIONS = {
    "no-over-admission": _WITHIN_LIMIT,
    "limits-followed": _by_kind(_WITHIN_LIMIT, raised=_SERVED),
    "waiters-in-order": _by_kind("{first} not in run.waiting or not " + _GRANTED),
    "tokens-conserved": _CONSERVED,
    "dead-router-reclaimed": _CONSERVED,
    "no-early-reclaim": _COUNTED,
    "late-release-harmless": _COUNTED,
    "leaks-reclaimed": _by_kind("run.taken({replica}) <= " + _HOLDERS),
    "no-stranded-waiter": _by_kind(_SERVED),
    "falls-back-to-probing": _by_kind(_SERVED),
    "timeouts-on-time": _by_kind(_ANSWERED, early=f"{_GRANTED} or not {_ANSWERED}"),
    "answers-are-valid": _GRANTED + " != {replica}",
    "no-abandoned-waiters": 'reply["in_line"] <= len(run.waiting)',
    "least-loaded": "run.taken(run.holding.get({caller})) <= run.taken({replica}) + 1"
    " or run.taken({replica}) >= {limit}",
    "retries-back-off": 'reply["asked"] <= {calls}',
    "retries-before-probing": _by_kind(
        'reply["asked"] == {calls}', pauses="{caller} in run.waiting"
    ),
}

export = HarnessExporter(CONDITIONS, CapacityReplay)
