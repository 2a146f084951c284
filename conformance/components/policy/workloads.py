"""Seeded cases for the policy file."""

from collections.abc import Iterable
from typing import Any, get_args

from attrs import evolve

from schedref.conformance.case import ActionGenerator
from schedref.conformance.components.policy import yaml_generator
from schedref.conformance.components.policy.features import command_needs
from schedref.invariants.bounds import Bounds, Like, OneOf
from schedref.invariants.policy.actions import PolicyActions
from schedref.invariants.policy.laws import SIZE_LIMITS
from schedref.invariants.policy.ledger import PolicyLedger
from schedref.model.policy import messages as say
from schedref.model.policy.grammar import ParsedFile, read
from schedref.model.policy.messages import Command, Config
from schedref.model.policy.syntax import BYTES_MAX, DEPTH_MAX, VALUES_MAX

CLASSIFIER = ("request_classifier:", "  type: mine", "  parameters:")


def _nested(depth: int) -> say.Load:
    """The top, the classifier and its parameters are three levels."""
    return say.Load((*CLASSIFIER, f"    deep: {'[' * (depth - 3)}{']' * (depth - 3)}"))


def _inflated(values: int) -> say.Load:
    """Each list holds the one before twice, and a last one makes up the count."""
    # The classifier is 7 values, the first entry 2, and the last entry 2 besides what it holds.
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
    return say.Load((*lines, f"    rest: [{', '.join(rest)}]"))


class PolicyGenerator(ActionGenerator[PolicyLedger]):
    actions = PolicyActions
    steps_max = 10
    _latest = ParsedFile()

    def bounds(self) -> Bounds:
        policies, busy = OneOf(*get_args(say.QueuePolicy)), OneOf(None, 0, 1_500_000)
        load = Like(
            say.Load,
            lines=self._lines,
            line_end=self.sometimes("editors", OneOf(*get_args(say.LineEnd)), 30, 100),
            encoding=self.sometimes("editors", OneOf(*get_args(say.Encoding)), 30, 100),
        )
        values = (
            load,
            Like(say.Describe, model=self._any_model),
            Like(
                say.Classify,
                model=self._any_model,
                requested=self._name,
                uncached_tokens=self._size,
            ),
        )
        return Bounds(Like(Config, fallback_policy=policies, fallback_busy_millionths=busy), values)

    def workload(self) -> Any:
        choose = self.choose
        if SIZE_LIMITS in self.features and self.may("sizes", 10) and choose.chance(25):
            return self._near_a_limit(choose.integer(0, 1))
        return self.act("load") if not self.ledger.file and choose.chance(85) else None

    def command(self) -> Command:
        command: Command = super().command()
        if command_needs(command, self._latest) - self.features:
            command = say.Load(
                tuple(
                    yaml_generator.lay_out(yaml_generator.valid_document(self.choose), self.choose)
                )
            )
        if isinstance(command, say.Load):
            self._latest = read(command)
        return command

    def calm(self) -> Iterable[say.Describe]:
        """So that the last file is not only accepted, but looked into."""
        if self.ledger.file and command_needs(say.Describe(), self._latest) <= self.features:
            yield from map(say.Describe, (None, *self._latest.models))

    def _any_model(self) -> str | None:
        models = self._latest.models
        model = self.choose.pick((None, "other", *models, *models))
        self._profile = models.get(model or "", self._latest.root)
        return model

    def _name(self) -> str | None:
        entries = self._profile.entries if self._profile else ()
        names = (name for one in entries for name in (one.family, one.settings.name))
        return self.choose.pick((None, "other", *names))

    def _size(self) -> int:
        buckets = self._profile.buckets if self._profile else ()
        edges = (start + step for _, start in buckets for step in (-1, 0))
        return min(max(self.choose.pick((1, 100_000, *edges)), 0), 100_000)

    def _lines(self) -> tuple[str, ...] | None:
        choose = self.choose
        if choose.chance(1):
            return None
        top = yaml_generator.valid_document(choose)
        if choose.enabled("anchors", 15):
            yaml_generator.share_quanta(top, choose)
        elif choose.enabled("content mutations", 80):
            for _ in range(choose.pick((0, 1, 1, 1, 2))):
                yaml_generator.mutate_content(top, choose)
        lines = yaml_generator.lay_out(top, choose)
        if choose.enabled("text mutations", 40) and choose.chance(60):
            lines = yaml_generator.mutate_text(lines, choose)
        return tuple(lines)

    def _near_a_limit(self, excess: int) -> say.Load:
        # Rarely, since it takes as long as many whole cases.
        if self.choose.chance(8):
            load = say.Load(("router: {}",))
            return evolve(load, trailing_spaces=BYTES_MAX + excess - len(load.content()))
        return self.choose.pick((_nested(DEPTH_MAX + excess), _inflated(VALUES_MAX + excess)))
