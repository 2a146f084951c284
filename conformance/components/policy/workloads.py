"""Cases for the policy file."""

from collections.abc import Iterable
from typing import get_args

from attrs import evolve

from schedref.conformance.case import Generator
from schedref.conformance.components.policy import yaml_generator
from schedref.conformance.components.policy.features import command_needs
from schedref.invariants.policy.laws import SIZE_LIMITS
from schedref.invariants.policy.ledger import PolicyLedger
from schedref.model.policy.grammar import Reading, read
from schedref.model.policy.messages import (
    Classify,
    Command,
    Config,
    Describe,
    Encoding,
    LineEnd,
    Load,
)
from schedref.model.policy.syntax import BYTES_MAX, DEPTH_MAX, VALUES_MAX

CLASSIFIER = ("request_classifier:", "  type: mine", "  parameters:")


def _nested(depth: int) -> Load:
    """The top, the classifier and its parameters are three levels."""
    return Load((*CLASSIFIER, f"    deep: {'[' * (depth - 3)}{']' * (depth - 3)}"))


def _inflated(values: int) -> Load:
    """Each list holds the one before twice, and a last one makes up the count."""
    # The frame is 7 values, the first entry 2, and the last entry 2 besides what it holds.
    lines, sizes, left = [*CLASSIFIER, "    a0: &a0 x"], [1], values - 11
    while left > 2 * sizes[-1] + 2:
        at = len(sizes)
        lines.append(f"    a{at}: &a{at} [*a{at - 1}, *a{at - 1}]")
        sizes.append(2 * sizes[-1] + 1)
        left -= 1 + sizes[-1]
    rest = []
    for at in reversed(range(len(sizes))):
        times, left = divmod(left, sizes[at])
        rest += [f"*a{at}"] * times
    return Load((*lines, f"    rest: [{', '.join(rest)}]"))


class PolicyGenerator(Generator[PolicyLedger]):
    steps_max = 10
    _latest = Reading()

    def config(self) -> Config:
        pick = self.choose.pick
        return Config(pick(("fcfs", "lcfs", "wspt")), pick((None, 0, 1_500_000)))

    def command(self) -> Command:
        asks = self.choose.chance(65 if self.ledger.file else 10)
        command = self._question() if asks else self._load()
        if command_needs(command, self._latest) - self.features:
            command = Load(
                tuple(yaml_generator.lay_out(yaml_generator.draft(self.choose), self.choose))
            )
        if isinstance(command, Load):
            self._latest = read(command)
        return command

    def calm(self) -> Iterable[Describe]:
        """So that the last file is not only accepted, but looked into."""
        if self.ledger.file and command_needs(Describe(), self._latest) <= self.features:
            yield from map(Describe, (None, *self._latest.models))

    def _question(self) -> Describe | Classify:
        pick, file = self.choose.pick, self._latest
        model = pick((None, "other", *file.models, *file.models))
        if self.choose.chance(35):
            return Describe(model)
        names, sizes = [None, "other"], [1, 100_000]
        if profile := file.models.get(model or "", file.root):
            names += [name for one in profile.entries for name in (one.family, one.settings.name)]
            sizes += [start + step for _, start in profile.buckets for step in (-1, 0)]
        return Classify(model, pick(names), min(max(pick(sizes), 0), 100_000))

    def _load(self) -> Load:
        choose = self.choose
        if SIZE_LIMITS in self.features and choose.enabled("sizes", 10) and choose.chance(40):
            return self._near_a_limit(choose.integer(0, 1))
        if choose.chance(1):
            return Load(None)
        top = yaml_generator.draft(choose)
        if choose.enabled("anchors", 15):
            yaml_generator.share_quanta(top, choose)
        elif choose.enabled("slips", 80):
            for _ in range(choose.pick((0, 1, 1, 1, 2))):
                yaml_generator.slip(top, choose)
        lines = yaml_generator.lay_out(top, choose)
        if choose.enabled("smudges", 40) and choose.chance(60):
            lines = yaml_generator.smudge(lines, choose)
        if not choose.enabled("editors", 30):
            return Load(tuple(lines))
        return Load(tuple(lines), choose.pick(get_args(LineEnd)), choose.pick(get_args(Encoding)))

    def _near_a_limit(self, excess: int) -> Load:
        # Rarely, since it takes as long as many whole cases.
        if self.choose.chance(8):
            load = Load(("router: {}",))
            return evolve(load, trailing_spaces=BYTES_MAX + excess - len(load.content()))
        return self.choose.pick((_nested(DEPTH_MAX + excess), _inflated(VALUES_MAX + excess)))
