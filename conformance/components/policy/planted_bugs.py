"""Planted bugs of `policy`, and correct variants that choose otherwise than the model."""

from collections.abc import Sequence

from attrs import astuple

from schedref.conformance.planting import FaultBook
from schedref.model.immutable import evolve
from schedref.model.policy.grammar import ParsedFile, Profile, read
from schedref.model.policy.machine import Policy, State
from schedref.model.policy.messages import Accepted, Limits, Load, PolicyClass, Refused, Reply
from schedref.model.policy.syntax import BrokenRule, Trait

BOOK = FaultBook("policy")


def _overlooking(rule: str, load: Load) -> ParsedFile:
    file = read(load)
    return evolve(file, errors=tuple(one for one in file.errors if one.rule != rule))


@BOOK.plant("keeps-carriage-returns", "valid-accepted", rule=Policy.read)
def _(self: Policy, load: Load) -> ParsedFile:
    """Takes only LF for the end of a line."""
    return read(load) if load.line_end == "lf" else ParsedFile((BrokenRule("syntax"),))


@BOOK.plant("ignores-unknown-keys", "invalid-refused", "matches-reference", rule=Policy.read)
def _(self: Policy, load: Load) -> ParsedFile:
    """Passes over a misspelt key, and so over its setting."""
    return _overlooking("unknown-key", load)


@BOOK.plant("root-before-model", "profile-by-model", rule=Policy.profile)
def _(self: Policy, state: State, model: str | None) -> Profile:
    """Uses a model's own profile only if the file has no root profile."""
    return state.file.root or Policy.profile(self, state, model)


@BOOK.plant("zero-means-unset", "read-as-written", rule=Policy.classes)
def _(self: Policy, profile: Profile) -> tuple[PolicyClass, ...]:
    """Reads a threshold or a limit of 0 as none at all."""
    return tuple(
        evolve(
            each,
            busy_tokens=each.busy_tokens or None,
            limits=each.limits and Limits(*(limit or None for limit in astuple(each.limits))),
        )
        for each in Policy.classes(self, profile)
    )


@BOOK.plant("bucket-starts-late", "class-by-rule", rule=Policy.bucket)
def _(self: Policy, starts: Sequence[int], tokens: int) -> int:
    """Puts a request of exactly min_tokens into the bucket below."""
    return Policy.bucket(self, starts, max(0, tokens - 1))


@BOOK.plant("trips-on-the-mark", "saving-changes-nothing", rule=Policy.read)
def _(self: Policy, load: Load) -> ParsedFile:
    """Refuses a file that starts with a byte-order mark."""
    return ParsedFile((BrokenRule("syntax"),)) if load.encoding == "utf-8-sig" else read(load)


@BOOK.plant("last-key-wins", "repeats-refused", rule=Policy.read)
def _(self: Policy, load: Load) -> ParsedFile:
    """Keeps the last value of a repeated key."""
    return _overlooking("repeated-key", load)


@BOOK.plant("no-size-limits", "keeps-size-limits", rule=Policy.read)
def _(self: Policy, load: Load) -> ParsedFile:
    """Accepts a file of any size, even an alias bomb."""
    return _overlooking("too-large", load)


@BOOK.plant("counts-lines-from-zero", "points-at-the-line", rule=Policy.blame)
def _(self: Policy, file: ParsedFile, load: Load) -> tuple[int, ...]:
    """Names the line before the one at fault."""
    return tuple(line - 1 for line in Policy.blame(self, file, load))


@BOOK.variant("sorts-classes", rule=Policy.classes)
def _(self: Policy, profile: Profile) -> tuple[PolicyClass, ...]:
    """Lists classes by name."""
    return tuple(sorted(Policy.classes(self, profile), key=lambda each: each.name))


@BOOK.variant("keeps-last-good-file", rule=Policy.load)
def _(self: Policy, state: State, load: Load) -> tuple[State, Reply]:
    """Keeps its file when a new one is refused."""
    after, reply = Policy.load(self, state, load)
    return after if isinstance(reply, Accepted) else state, reply


@BOOK.variant("ordinary-files-only", rule=Policy.load)
def _(self: Policy, state: State, load: Load) -> tuple[State, Reply]:
    """Refuses whatever readers disagree on."""
    if read(load).traits - {Trait.MARKED}:
        return State(state.config), Refused()
    return Policy.load(self, state, load)
