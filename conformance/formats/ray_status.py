"""Reads what `ray status` prints. Autoscaler v1 also writes it to its log in every round."""

import re
from collections import Counter
from decimal import Decimal

from attrs import Factory, define, fields, frozen

from schedref.invariants.text import listing
from schedref.model.values import UNIT, Map

ROWS_MAX = 10_000
_NUMBER = r"[0-9]{1,20}(?:\.[0-9]{1,20})?(?:e[+-]?[0-9]{1,2})?"
_COUNT = r"([0-9]{1,9})"
_SHAPE = r"(\{[^{}]{0,1000}\})"
_PAIR = re.compile(rf"""['"\u2018]?([^\s'"\u2018\u2019{{,]+)['"\u2019]?: ?({_NUMBER})\s*[,}}]""")
_TASKS = re.compile(rf"{_SHAPE}: {_COUNT}\+ pending tasks/actors(?: \({_COUNT}\+ using)?", re.I)
_HELD = re.compile(rf"{_SHAPE}: {_COUNT}\+? from request_resources", re.I)
_GANGS = re.compile(rf"\((\w{{1,20}})\): {_COUNT}\+ pending placement groups", re.I)
_BUNDLES = re.compile(rf"{_SHAPE} ?\* ?{_COUNT}")
_HEADING = re.compile(
    r"(?:^|\s)(active|healthy|idle|pending|failures|usage|demands|constraints|request_resources)"
    r":\s*$",
    re.I,
)
_NODES = re.compile(rf"(?:^|\s){_COUNT} (\S{{1,253}})\s*$")
_LAUNCHING = re.compile(rf"(\S{{1,253}}), {_COUNT} launching|: (\S{{1,253}}), \S")
_FAILURE = re.compile(
    r"(\S{1,253}): (\S{1,100}) \((?:latest_attempt|ip|instance_id): [^)]*\)(?: - (.*))?"
)
_SIZE = rf"({_NUMBER}) ?([KMGT]i)?B?"
_USAGE = re.compile(
    rf"(?:^|\s){_SIZE}/{_SIZE} (\S{{1,253}})(?: \({_SIZE} used of {_SIZE} reserved)?"
)
_SCALES = {None: 1, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}
Shape = Map[str, int]


@frozen
class Gang:
    strategy: str
    bundles: tuple[tuple[Shape, int], ...]


@define
class RayStatus:
    """The latest status among the lines that it was given. Amounts are in `UNIT`s."""

    tasks: Counter[Shape] = Factory(Counter)
    # Those that wait for room in a placement group's bundles.
    tasks_in_groups: Counter[Shape] = Factory(Counter)
    gangs: Counter[Gang] = Factory(Counter)
    held: Counter[Shape] = Factory(Counter)
    active: Counter[str] = Factory(Counter)
    idle: Counter[str] = Factory(Counter)
    launching: Counter[str] = Factory(Counter)
    # The latest failure of each group, in Ray's words.
    failures: dict[str, str] = Factory(dict)
    # What is used or reserved, and what there is.
    usage: dict[str, tuple[int, int]] = Factory(dict)
    is_seen: bool = False
    _section: str = ""
    _rows: int = 0

    @property
    def unmet_request(self) -> bool:
        """Whether request_resources() asks for more of some resource than the cluster has."""
        asked: Counter[str] = Counter()
        for shape, number in self.held.items():
            asked.update({name: amount * number for name, amount in shape.items()})
        return any(amount > self.usage.get(name, (0, 0))[1] for name, amount in asked.items())

    def read(self, line: str) -> bool:
        """Whether the line is part of a status. A new status replaces the last."""
        if "Autoscaler status:" in line:
            for field in fields(RayStatus):
                setattr(self, field.name, getattr(RayStatus(), field.name))
        elif self._rows >= ROWS_MAX:
            return False
        elif line.lstrip("> ").startswith("Node: ") or self._section == "node":
            # With --verbose, the usage is then repeated node by node.
            self._section = "node"
            return False
        elif heading := _HEADING.search(line):
            self._section = heading[1].lower()
            return False
        elif not (self._demand(line) or self._supply(line)):
            return False
        self.is_seen, self._rows = True, self._rows + 1
        return True

    def _demand(self, line: str) -> bool:
        if "{" not in line:
            return False
        if found := _TASKS.search(line):
            self.tasks_in_groups[shape_of(found[1])] = int(found[3] or 0)
            self.tasks[shape_of(found[1])] = max(0, int(found[2]) - int(found[3] or 0))
        elif found := _HELD.search(line):
            self.held[shape_of(found[1])] += int(found[2])
        elif found := _GANGS.search(line):
            self.gangs[Gang(found[1].upper(), bundles_in(line))] = int(found[2])
        return bool(found)

    def _supply(self, line: str) -> bool:
        found = None
        if self._section in ("active", "healthy", "idle") and (found := _NODES.search(line)):
            (self.idle if self._section == "idle" else self.active)[found[2]] = int(found[1])
        elif self._section == "pending" and (found := _LAUNCHING.search(line.rstrip())):
            self.launching[found[1] or found[3]] += int(found[2] or 1)
        elif self._section == "failures" and (found := _FAILURE.search(line)):
            self.failures.setdefault(found[1], listing(filter(None, found.group(2, 3))))
        elif self._section == "usage" and (found := _USAGE.search(line)):
            used, total, used_in_gangs, reserved = (
                int(Decimal(found[at] or 0) * _SCALES[found[at + 1]] * UNIT) for at in (1, 3, 6, 8)
            )
            self.usage[found[5]] = used - used_in_gangs + reserved, total
        return bool(found)


def shape_of(text: str) -> Shape:
    """Of a dictionary as Python prints it. `bundle` is Ray's own mark on a placement group's."""
    amounts = {name: int(Decimal(amount) * UNIT) for name, amount in _PAIR.findall(text)}
    return Map({name: amount for name, amount in amounts.items() if amount and name != "bundle"})


def bundles_in(text: str) -> tuple[tuple[Shape, int], ...]:
    """Each `{...} * COUNT`."""
    return tuple((shape_of(shape), int(number)) for shape, number in _BUNDLES.findall(text))
