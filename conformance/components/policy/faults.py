"""Readers of policy files, each with one planted bug."""

from collections.abc import Sequence

from attrs import astuple, evolve

from schedref.conformance.component import Fault
from schedref.model.policy.grammar import Profile, Reading, read
from schedref.model.policy.machine import Policy, State
from schedref.model.policy.messages import Limits, Load, PolicyClass
from schedref.model.policy.syntax import BrokenRule


class Overlooks(Policy):
    rule = ""

    def read(self, load: Load) -> Reading:
        file = read(load)
        return evolve(file, flaws=tuple(flaw for flaw in file.flaws if flaw.rule != self.rule))


class IgnoresUnknownKeys(Overlooks):
    rule = "unknown-key"


class LastKeyWins(Overlooks):
    rule = "repeated-key"


class NoSizeLimits(Overlooks):
    rule = "too-large"


class KeepsCarriageReturns(Policy):
    def read(self, load: Load) -> Reading:
        return read(load) if load.line_end == "lf" else Reading((BrokenRule("syntax"),))


class TripsOnTheMark(Policy):
    def read(self, load: Load) -> Reading:
        return Reading((BrokenRule("syntax"),)) if load.encoding == "utf-8-sig" else read(load)


class CountsLinesFromZero(Policy):
    def blame(self, file: Reading, load: Load) -> tuple[int, ...]:
        return tuple(line - 1 for line in super().blame(file, load))


class RootBeforeModel(Policy):
    def profile(self, state: State, model: str | None) -> Profile:
        return state.file.root or super().profile(state, model)


class ZeroMeansUnset(Policy):
    def classes(self, profile: Profile) -> tuple[PolicyClass, ...]:
        return tuple(
            evolve(
                each,
                busy_tokens=each.busy_tokens or None,
                limits=each.limits and Limits(*(limit or None for limit in astuple(each.limits))),
            )
            for each in super().classes(profile)
        )


class BucketStartsLate(Policy):
    def bucket(self, starts: Sequence[int], tokens: int) -> int:
        return super().bucket(starts, max(0, tokens - 1))


FAULTS = (
    Fault(
        "keeps-carriage-returns",
        "Takes only LF for the end of a line.",
        KeepsCarriageReturns,
        breaks=("policy.valid-accepted",),
    ),
    Fault(
        "ignores-unknown-keys",
        "Passes over a misspelt key, and so over its setting.",
        IgnoresUnknownKeys,
        breaks=("policy.invalid-refused", "policy.matches-reference"),
    ),
    Fault(
        "root-before-model",
        "Uses a model's own profile only if the file has no root profile.",
        RootBeforeModel,
        breaks=("policy.profile-by-model",),
    ),
    Fault(
        "zero-means-unset",
        "Reads a threshold or a limit of 0 as none at all.",
        ZeroMeansUnset,
        breaks=("policy.read-as-written",),
    ),
    Fault(
        "bucket-starts-late",
        "Puts a request of exactly min_tokens into the bucket below.",
        BucketStartsLate,
        breaks=("policy.class-by-rule",),
    ),
    Fault(
        "trips-on-the-mark",
        "Refuses a file that starts with a byte-order mark.",
        TripsOnTheMark,
        breaks=("policy.saving-changes-nothing",),
    ),
    Fault(
        "last-key-wins",
        "Keeps the last value of a repeated key.",
        LastKeyWins,
        breaks=("policy.repeats-refused",),
    ),
    Fault(
        "no-size-limits",
        "Accepts a file of any size, even an alias bomb.",
        NoSizeLimits,
        breaks=("policy.keeps-size-limits",),
    ),
    Fault(
        "counts-lines-from-zero",
        "Names the line before the one at fault.",
        CountsLinesFromZero,
        breaks=("policy.points-at-the-line",),
    ),
)
