"""The machine's steps and the laws' verdicts, each worked out once.

Many points of a search share a machine's state but not a ledger, or the reverse.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

from schedref.invariants.law import HELD, Event, Law
from schedref.model.machine import Machine

# Past this many values, all are forgotten. That bounds the memory, and costs only time.
VALUES_MAX = 60_000

# The laws that were put to the test, each with the kind of its breach if it was broken.
_Judged = tuple[tuple[str, str | None], ...]


class Verdicts:
    """Which laws a step put to the test and broke, and on how many edges that was so."""

    def __init__(self, judged: _Judged) -> None:
        self.exercised = [name for name, _ in judged]
        self.broken = [(name, kind) for name, kind in judged if kind is not None]
        self.edges = 0


class Steps:
    """States, ledgers, commands and replies go by their numbers, which are quick to compare."""

    def __init__(self, machine: Machine[Any, Any, Any, Any], laws: Sequence[Law]) -> None:
        self._machine = machine
        self._judges = [(law.name, law.judge) for law in laws]
        self._verdicts: dict[_Judged, Verdicts] = {}
        self._numbers: dict[Hashable, int] = {}
        self.values: list[Any] = []
        self._outcomes: dict[tuple[int, int], list[tuple[int, int]]] = {}
        self._records: dict[tuple[int, int, int], tuple[int, Verdicts]] = {}

    def number(self, value: Any) -> int:
        number = self._numbers.setdefault(value, len(self.values))
        if number == len(self.values):
            self.values.append(value)
        return number

    def forget_if_full(self) -> bool:
        """Whether it did. Then no earlier number holds."""
        if len(self.values) <= VALUES_MAX:
            return False
        for table in (self._numbers, self.values, self._outcomes, self._records):
            table.clear()
        return True

    def outcomes(self, state: int, command: int) -> list[tuple[int, int]]:
        """The next state and the reply of each."""
        found = self._outcomes.get((state, command))
        if found is None:
            pairs = self._machine.outcomes(self.values[state], self.values[command])
            found = [(self.number(after), self.number(reply)) for after, reply in pairs]
            self._outcomes[state, command] = found
        return found

    def record(self, ledger: int, command: int, reply: int) -> tuple[int, Verdicts]:
        """The next ledger, and what the laws say of the step."""
        found = self._records.get((ledger, command, reply))
        if found is None:
            values = self.values
            before, asked, answered = values[ledger], values[command], values[reply]
            # Equal ledgers may differ in their notes on the last step, so the fresh one is judged.
            after = before.record(asked, answered)
            number, event = self.number(after), Event(before, asked, answered, after)
            judged: _Judged = ()
            for name, judge in self._judges:
                if (verdict := judge(event)) is not None:
                    judged += ((name, None if verdict is HELD else verdict.kind),)
            if judged not in self._verdicts:
                self._verdicts[judged] = Verdicts(judged)
            found = self._records[ledger, command, reply] = number, self._verdicts[judged]
        return found

    def exercised(self) -> Counter[str]:
        """On how many edges each law was put to the test."""
        counts: Counter[str] = Counter()
        for verdicts in self._verdicts.values():
            counts.update(dict.fromkeys(verdicts.exercised, verdicts.edges))
        return counts
