"""What a reader of policy files may be able to do, and what a case asks of it."""

from attrs import astuple

from schedref.conformance.case import Case
from schedref.invariants.policy.laws import LINES, QUEUE_LIMITS, SIZE_LIMITS
from schedref.model.policy.grammar import ParsedFile, read
from schedref.model.policy.messages import Classify, Command, Load
from schedref.model.policy.syntax import Trait

LENIENT, ANY_QUESTION = "lenient", "any-question"
FEATURES = {
    LINES: "A refusal gives the lines that its error names.",
    QUEUE_LIMITS: "A class is shown with its queue limits.",
    SIZE_LIMITS: "Reads up to 16 MiB, 100 levels and 500,000 values with aliases written out.",
    LENIENT: "Reads UTF-16, and passes over empty documents.",
    ANY_QUESTION: "Answers for 0 uncached tokens, and under a file that has a queue limit of 0 or "
    "settings for other parts of the router.",
}


def needs(case: Case) -> frozenset[str]:
    needed, file = set(), ParsedFile()
    for command in case.commands:
        file = read(command) if isinstance(command, Load) else file
        needed |= command_needs(command, file)
    return frozenset(needed)


def command_needs(command: Command, latest: ParsedFile) -> set[str]:
    if isinstance(command, Load):
        by_trait = {Trait.LARGE: SIZE_LIMITS, Trait.LOOSE: LENIENT}
        return {by_trait[trait] for trait in read(command).traits if trait in by_trait}
    profiles = filter(None, (latest.root, *latest.models.values()))
    limits = (entry.settings.limits for profile in profiles for entry in profile.entries)
    is_awkward = (
        Trait.OTHER_PARTS in latest.traits
        or (isinstance(command, Classify) and command.uncached_tokens == 0)
        or any(0 in astuple(each) for each in limits if each)
    )
    return {ANY_QUESTION} if is_awkward else set()
