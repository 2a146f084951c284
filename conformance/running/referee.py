"""Judges one step. A live run, a page and a replayed cycle all come here."""

import copy
from collections import Counter
from collections.abc import Iterable
from typing import Any, Self

from schedref.conformance.component import Component
from schedref.invariants.law import HELD, Breach, Event, Law
from schedref.model.machine import NO_OPINION


class Referee:
    """Keeps the ledger and the model in step with the replies, and counts what was put to test."""

    def __init__(
        self, component: Component, config: Any, features: frozenset[str], laws: Iterable[Law]
    ) -> None:
        self.component = component
        self.ledger = component.ledger.open(config, features)
        self.exercised: Counter[str] = Counter()
        self.model = component.model()
        self.model_state = self.model.start(config)
        self._laws = [law for law in laws if law.needs <= features]
        self._is_comparing = any(law is component.matches_reference for law in self._laws)

    @property
    def state(self) -> tuple[Any, Any]:
        """All on which its later verdicts depend."""
        return self.ledger, self._is_comparing and self.model_state

    def copy(self) -> Self:
        """With nothing counted yet."""
        twin = copy.copy(self)
        twin.exercised = Counter()
        return twin

    def judge(self, command: Any, reply: Any) -> dict[str, Breach]:
        """The laws that this step breaks."""
        event = Event(self.ledger, command, reply, self.ledger.record(command, reply))
        self.ledger = event.after
        exercised, breaches = self.exercised, {}
        for law in self._laws:
            if (verdict := law.judge(event)) is not None:
                exercised[law.name] += 1
                if verdict is not HELD:
                    breaches[law.name] = verdict
        if self._is_comparing and (breach := self._compare_with_model(command, reply)):
            breaches[self.component.matches_reference.name] = breach
        return breaches

    def follow(self, command: Any, reply: Any) -> Any:
        """Moves the model on, and gives its reply. With no reply to follow, it chooses its own."""
        if reply is None:
            self.model_state, expected = self.model.step(self.model_state, command)
        else:
            self.model_state, expected = self.model.follow(self.model_state, command, reply)
        return expected

    def _compare_with_model(self, command: Any, reply: Any) -> Breach | None:
        expected = self.follow(command, reply)
        if expected is NO_OPINION:
            return None
        self.exercised[self.component.matches_reference.name] += 1
        if self.model.agrees(expected, reply):
            return None
        # From here on the model's state says nothing about the target's.
        self._is_comparing = False
        narrate = self.component.narrator.reply
        return Breach(narrate(expected) or "nothing", narrate(reply) or "nothing")
