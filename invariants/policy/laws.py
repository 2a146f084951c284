"""The laws of the policy file. A `must` judges only files on which correct readers agree."""

from schedref.invariants.law import HELD, Breach, Event, LawBook, Verdict
from schedref.invariants.policy.ledger import PolicyLedger
from schedref.invariants.policy.words import said, settings
from schedref.invariants.text import listing
from schedref.model.immutable import evolve
from schedref.model.policy import messages as say
from schedref.model.policy.grammar import ParsedFile, Profile, pasted_lines, read
from schedref.model.policy.messages import Command, Reply
from schedref.model.policy.syntax import Trait

PolicyEvent = Event[PolicyLedger, Command, Reply]

LAWS = LawBook("policy")
DYNAMO = "Dynamo 1.6.1 reads its router policy file so."
LINES, QUEUE_LIMITS, SIZE_LIMITS = "lines", "queue-limits", "size-limits"


def _file(event: PolicyEvent) -> ParsedFile | None:
    return read(event.command) if isinstance(event.command, say.Load) else None


def _described(event: PolicyEvent) -> Profile | None:
    command = event.command
    return event.before.profile(command.model) if isinstance(command, say.Describe) else None


def _is_accepted(event: PolicyEvent) -> Verdict:
    is_accepted = isinstance(event.reply, say.Accepted)
    return HELD if is_accepted else Breach("the file is accepted", said(event.reply))


def _is_refused(event: PolicyEvent, rule: str) -> Verdict:
    if isinstance(event.reply, say.Refused):
        return HELD
    return Breach(f"the file is refused, by the rule {rule}", said(event.reply), rule)


@LAWS.must(ground=DYNAMO)
def valid_accepted(event: PolicyEvent) -> Verdict:
    """An ordinary file that keeps every rule is accepted."""
    file = _file(event)
    return _is_accepted(event) if file and not file.traits and not file.errors else None


@LAWS.must(ground=DYNAMO)
def invalid_refused(event: PolicyEvent) -> Verdict:
    """An ordinary file that breaks a rule is refused."""
    file = _file(event)
    if file is None or file.traits or not file.errors:
        return None
    return _is_refused(event, file.errors[0].rule)


@LAWS.must(ground=DYNAMO)
def profile_by_model(event: PolicyEvent) -> Verdict:
    """A model gets just the classes of its own profile, or else just those of the root."""
    reply, profile = event.reply, _described(event)
    if not profile:
        return None
    names = sorted(entry.settings.name for entry in profile.entries)
    if isinstance(reply, say.Classes) and sorted(each.name for each in reply.classes) == names:
        return HELD
    return Breach(f"classes {listing(names)}", said(reply))


@LAWS.must(ground=DYNAMO)
def read_as_written(event: PolicyEvent) -> Verdict:
    """A class has the settings that the file gives it, and the defaults for the rest."""
    reply, profile = event.reply, _described(event)
    if not profile or not isinstance(reply, say.Classes):
        return None
    written = {entry.settings.name: entry.settings for entry in profile.entries}
    for own in reply.classes:
        expected = written.get(own.name, own)
        if QUEUE_LIMITS not in event.before.features:
            expected = evolve(expected, limits=own.limits)
        if own != expected:
            return Breach(settings(expected), settings(own))
    return HELD


@LAWS.must(ground=DYNAMO)
def class_by_rule(event: PolicyEvent) -> Verdict:
    """A request joins the explicit class that it names, or else the class for its uncached tokens
    in the family that it names, or else in the default family.
    """
    request = event.command
    if not isinstance(request, say.Classify):
        return None
    if not (profile := event.before.profile(request.model)):
        return None
    _, bucket = max((at, name) for name, at in profile.buckets if at <= request.uncached_tokens)
    explicit = {each.settings.name for each in profile.entries if not each.family}
    members = {each.family: each.settings.name for each in profile.entries if each.bucket == bucket}
    expected = members.get(request.requested, members[profile.default_family])
    if request.requested in explicit:
        expected = request.requested
    if event.reply == say.Chosen(expected):
        return HELD
    return Breach(f"class {expected}", said(event.reply))


@LAWS.should(ground="YAML allows a byte-order mark at the start of a stream.")
def saving_changes_nothing(event: PolicyEvent) -> Verdict:
    """A valid file is still accepted when an editor has put a byte-order mark before it."""
    file = _file(event)
    is_marked = file and file.traits == {Trait.MARKED} and not file.errors
    return _is_accepted(event) if is_marked else None


@LAWS.should(ground="YAML requires the keys of a mapping to be unique.")
def repeats_refused(event: PolicyEvent) -> Verdict:
    """A file that repeats a key is refused, so that neither value is silently lost."""
    file = _file(event)
    return _is_refused(event, "repeated-key") if file and Trait.REPEATS in file.traits else None


@LAWS.should(needs=[SIZE_LIMITS])
def keeps_size_limits(event: PolicyEvent) -> Verdict:
    """A valid file is accepted up to the limits on bytes, depth and values, and refused beyond."""
    file = _file(event)
    if file is None or file.traits - {Trait.OTHER_PARTS} != {Trait.LARGE}:
        return None
    return _is_refused(event, file.errors[0].rule) if file.errors else _is_accepted(event)


@LAWS.should(needs=[LINES])
def points_at_the_line(event: PolicyEvent) -> Verdict:
    """A refusal names a line that is at fault, and no other. Where text pasted from a page has
    broken the YAML, it names a line with a Markdown fence or a no-break space.
    """
    load, reply = event.command, event.reply
    if not isinstance(load, say.Load) or not isinstance(reply, say.Refused):
        return None
    file, pasted, named = read(load), set(pasted_lines(load)), set(reply.lines)
    if not file.errors or Trait.OPEN in file.traits or not all(one.lines for one in file.errors):
        return None
    at_fault = pasted.union(*(one.lines for one in file.errors))
    if not named or named - at_fault:
        return Breach(f"some of lines {listing(map(str, sorted(at_fault)))}", said(reply))
    is_garbled = file.errors[0].rule == "syntax" and load.encoding.startswith("utf-8")
    if is_garbled and pasted and not named & pasted:
        return Breach(f"line {min(pasted)}, which was pasted", said(reply), "pasted")
    return HELD
