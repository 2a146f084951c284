"""Planted bugs of `policy`, and correct variants that choose otherwise than the model."""

from collections.abc import Sequence

from attrs import astuple

from schedref.conformance.planting import FaultBook
from schedref.model.immutable import evolve
from schedref.model.policy.grammar import ParsedFile, Profile, read
from schedref.model.policy.machine import Policy, State
from schedref.model.policy.messages import Accepted, Limits, Load, PolicyClass, Refused, Reply
from schedref.model.policy.syntax import BrokenRule, Trait


class Overlooks(Policy):
    rule = ""

    def read(self, load: Load) -> ParsedFile:
        file = read(load)
        return evolve(file, errors=tuple(one for one in file.errors if one.rule != self.rule))


BOOK = FaultBook("policy")


@BOOK.plant("keeps-carriage-returns", "valid-accepted")
class KeepsCarriageReturns(Policy):
    """Takes only LF for the end of a line."""

    def read(self, load: Load) -> ParsedFile:
        return read(load) if load.line_end == "lf" else ParsedFile((BrokenRule("syntax"),))


@BOOK.plant("ignores-unknown-keys", "invalid-refused", "matches-reference")
class IgnoresUnknownKeys(Overlooks):
    """Passes over a misspelt key, and so over its setting."""

    rule = "unknown-key"


@BOOK.plant("root-before-model", "profile-by-model")
class RootBeforeModel(Policy):
    """Uses a model's own profile only if the file has no root profile."""

    def profile(self, state: State, model: str | None) -> Profile:
        return state.file.root or super().profile(state, model)


@BOOK.plant("zero-means-unset", "read-as-written")
class ZeroMeansUnset(Policy):
    """Reads a threshold or a limit of 0 as none at all."""

    def classes(self, profile: Profile) -> tuple[PolicyClass, ...]:
        return tuple(
            evolve(
                each,
                busy_tokens=each.busy_tokens or None,
                limits=each.limits and Limits(*(limit or None for limit in astuple(each.limits))),
            )
            for each in super().classes(profile)
        )


@BOOK.plant("bucket-starts-late", "class-by-rule")
class BucketStartsLate(Policy):
    """Puts a request of exactly min_tokens into the bucket below."""

    def bucket(self, starts: Sequence[int], tokens: int) -> int:
        return super().bucket(starts, max(0, tokens - 1))


@BOOK.plant("trips-on-the-mark", "saving-changes-nothing")
class TripsOnTheMark(Policy):
    """Refuses a file that starts with a byte-order mark."""

    def read(self, load: Load) -> ParsedFile:
        return ParsedFile((BrokenRule("syntax"),)) if load.encoding == "utf-8-sig" else read(load)


@BOOK.plant("last-key-wins", "repeats-refused")
class LastKeyWins(Overlooks):
    """Keeps the last value of a repeated key."""

    rule = "repeated-key"


@BOOK.plant("no-size-limits", "keeps-size-limits")
class NoSizeLimits(Overlooks):
    """Accepts a file of any size, even an alias bomb."""

    rule = "too-large"


@BOOK.plant("counts-lines-from-zero", "points-at-the-line")
class CountsLinesFromZero(Policy):
    """Names the line before the one at fault."""

    def blame(self, file: ParsedFile, load: Load) -> tuple[int, ...]:
        return tuple(line - 1 for line in super().blame(file, load))


@BOOK.variant("sorts-classes")
class SortsClasses(Policy):
    """Lists classes by name."""

    def classes(self, profile: Profile) -> tuple[PolicyClass, ...]:
        return tuple(sorted(super().classes(profile), key=lambda each: each.name))


@BOOK.variant("keeps-last-good-file")
class KeepsLastGoodFile(Policy):
    """Keeps its file when a new one is refused."""

    def load(self, state: State, load: Load) -> tuple[State, Reply]:
        after, reply = super().load(state, load)
        return after if isinstance(reply, Accepted) else state, reply


@BOOK.variant("ordinary-files-only")
class OrdinaryFilesOnly(Policy):
    """Refuses whatever readers disagree on."""

    def load(self, state: State, load: Load) -> tuple[State, Reply]:
        if read(load).traits - {Trait.MARKED}:
            return State(state.config), Refused()
        return super().load(state, load)
