"""Cases that are close to a given one, made from its own steps, names and numbers."""

import random
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import attrs

from schedref.conformance.case import Case
from schedref.conformance.component import Component
from schedref.conformance.formats import codec
from schedref.conformance.running.shrink_values import simpler
from schedref.model.values import Map

CHANGES_MAX = 3
# The name of a field, and one string or number in it.
Leaf = tuple[str, Any]


def smaller(component: Component, case: Case) -> Iterator[Case]:
    """With one step less, or one value simpler: the shrinker's last tries."""
    messages, commands = component.messages, case.commands
    for at in reversed(range(len(commands))):
        yield Case(case.config, commands[:at] + commands[at + 1 :])
    yield from (Case(config, commands) for config in simpler(case.config, messages.config))
    yield from component.simpler(case)
    for at, command in enumerate(commands):
        for other in simpler(command, messages.command):
            yield Case(case.config, (*commands[:at], other, *commands[at + 1 :]))


def retimed(component: Component, case: Case) -> Iterator[Case]:
    """The same steps with one of them longer or shorter, or with the last one repeated."""
    yield Case(case.config, case.commands + case.commands[-1:] * 2)
    for at, command in enumerate(case.commands):
        for field, duration in dict.fromkeys(_leaves(command)):
            for eighths in (4, 6, 7, 9, 10, 12, 16, 32) if field.endswith("ms") else ():
                change = _replacing((field, duration), duration * eighths // 8)
                with suppress(ValueError, codec.DecodeError):
                    yield _valid(component, _changed(case, range(at, at + 1), change))


def reordered(case: Case) -> Iterator[Case]:
    """With every list of the config, of one step, or of all steps the other way round."""
    steps = range(len(case.commands))
    for chosen in (steps, *(range(at, at + 1) for at in (-1, *steps))):
        config, *commands = (
            _reversed(part) if at in chosen else part
            for at, part in enumerate((case.config, *case.commands), -1)
        )
        if (other := Case(config, tuple(commands))) != case:
            yield other


def _reversed(message: Any) -> Any:
    fields = attrs.asdict(message, recurse=False) if attrs.has(type(message)) else {}
    lists = {name: value[::-1] for name, value in fields.items() if isinstance(value, tuple)}
    with suppress(ValueError):
        return attrs.evolve(message, **lists) if lists else message
    return message


def reshuffled(component: Component, case: Case, tries: int) -> Iterator[Case]:
    """With steps moved, repeated or left out, names exchanged and numbers changed."""
    shuffler = _Shuffler(component)
    for _ in range(tries):
        with suppress(ValueError, codec.DecodeError):
            yield _valid(component, shuffler.shuffled(case))


class _Shuffler:
    def __init__(self, component: Component) -> None:
        self._component = component
        self._random = random.Random(0)
        # With their weights.
        self._moves = {
            self._exchange_names: 3,
            self._renumber: 3,
            self._nudge: 2,
            self._repeat: 2,
            self._move: 1,
            self._simplify: 1,
        }

    def shuffled(self, case: Case) -> Case:
        for _ in range(self._random.randint(1, CHANGES_MAX)):
            if case.commands:
                case = self._random.choices([*self._moves], [*self._moves.values()])[0](case)
        return case

    def _some_steps(self, case: Case) -> range:
        """One step, all from one step on, or only the config, which stands at -1."""
        start = self._random.randrange(-1, len(case.commands))
        return range(start, self._random.choice((start + 1, len(case.commands))))

    def _exchange_names(self, case: Case) -> Case:
        names = [leaf for leaf in dict.fromkeys(_leaves(case)) if isinstance(leaf[1], str)]
        pairs = [(a, b) for field, a in names for other, b in names if field == other and a < b]
        if not pairs:
            return case
        first, second = self._random.choice(pairs)
        swap = {first: second, second: first}
        return _changed(case, self._some_steps(case), lambda field, leaf: swap.get(leaf, leaf))

    def _nudge(self, case: Case) -> Case:
        numbers = [leaf for leaf in _leaves(case) if isinstance(leaf[1], int)]
        if not numbers:
            return case
        field, number = self._random.choice(numbers)
        least = min((n for name, n in numbers if name == field and n > 0), default=1)
        other = self._random.choice((number // 2, number * 2, number + least, number - least))
        return _changed(case, self._some_steps(case), _replacing((field, number), other))

    def _renumber(self, case: Case) -> Case:
        """The same shape with other sizes, which is how one packing can imitate another."""

        def change(field: str, leaf: Any) -> Any:
            if isinstance(leaf, str) or leaf <= 0 or self._random.random() < 0.5:
                return leaf
            # A round number stays as round as it was.
            unit = leaf // int(str(leaf).rstrip("0"))
            return unit * self._random.randint(max(1, leaf // unit // 2), 2 * leaf // unit + 1)

        return _changed(case, range(-1, len(case.commands)), change)

    def _move(self, case: Case) -> Case:
        commands = list(case.commands)
        return self._inserted(case.config, commands, commands.pop(self._position(commands)))

    def _repeat(self, case: Case) -> Case:
        """Perhaps under a new name: one more caller, replica or node."""
        command = self._random.choice(case.commands)
        names = [leaf for leaf in _leaves(command) if isinstance(leaf[1], str)]
        if names and self._random.random() < 0.5:
            field, name = self._random.choice(names)
            command = _mapped(command, _replacing((field, name), f"{name}{len(case.commands)}"))
        return self._inserted(case.config, list(case.commands), command)

    def _simplify(self, case: Case) -> Case:
        return self._random.choice(list(islice(smaller(self._component, case), 50)))

    def _position(self, commands: list[Any]) -> int:
        return self._random.randrange(len(commands))

    def _inserted(self, config: Any, commands: list[Any], command: Any) -> Case:
        commands.insert(self._random.randint(0, len(commands)), command)
        return Case(config, tuple(commands))


def _replacing(old: Leaf, new: Any) -> Callable[[str, Any], Any]:
    return lambda field, leaf: new if (field, leaf) == old else leaf


def _changed(case: Case, steps: range, change: Callable[[str, Any], Any]) -> Case:
    config, *commands = (
        _mapped(part, change) if at in steps else part
        for at, part in enumerate((case.config, *case.commands), -1)
    )
    return Case(config, tuple(commands))


def _valid(component: Component, case: Case) -> Case:
    """Raises unless every value is within its declared range."""
    messages = component.messages
    codec.decode(codec.encode(case.config, messages.config), messages.config)
    for command in case.commands:
        codec.decode(codec.encode(command, messages.command), messages.command)
    return case


def _leaves(value: Any) -> list[Leaf]:
    found: list[Leaf] = []

    def note(field: str, leaf: Any) -> Any:
        found.append((field, leaf))
        return leaf

    _mapped(value, note)
    return found


def _mapped(value: Any, change: Callable[[str, Any], Any], field: str = "") -> Any:
    if type(value) in (str, int):
        return change(field, value)
    if isinstance(value, Map):
        keys = [_mapped(key, change, field) for key in value]
        entries = [_mapped(entry, change, f"{field} values") for entry in value.values()]
        return Map(zip(keys, entries, strict=True))
    if isinstance(value, tuple):
        return tuple(_mapped(item, change, field) for item in value)
    if isinstance(value, frozenset):
        return frozenset(_mapped(item, change, field) for item in sorted(value, key=repr))
    if attrs.has(type(value)):
        fields = attrs.fields(type(value))
        parts = {one.alias: _mapped(getattr(value, one.name), change, one.name) for one in fields}
        return attrs.evolve(value, **parts)
    return value
