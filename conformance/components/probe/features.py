"""What a router may be able to do, and which of that a case relies on."""

from schedref.conformance.case import Case
from schedref.model.probe import messages as say

FEATURES = {
    "view": "Replies give `members`, `cached` and `tasks`.",
    "logs": "Replies tell of logged stragglers and errors, and give `unretrieved`.",
    "races": "Commands may have `turns`.",
    "counts": "The router takes the reports `sent` and `finished`.",
    "models": "Replicas may hold models, and requests may name one.",
    "locality": "Takes `locality`, and replicas that share the router's node or zone.",
    "creeping-clock": "Takes `clock_creeps`, by which time passes between readings of the clock.",
    "interruptions": "A probe may end `interrupted`, by an error that `except Exception` misses.",
    "slow-probes": "Takes `slow_deadline_ms`, the time that a late replica gets beside the line.",
    "recalls": "Takes back a replica that is lost before its caller wakes.",
    "bad-input": "Makes the calls that `bad_input` stands for.",
    "unordered": "It has a policy that keeps no order among requests.",
    "capacity-fallback": "It has a capacity router that falls back to probing.",
}


def needs(case: Case) -> frozenset[str]:
    features = {case.config.policy} - {"fifo"}
    if case.config.clock_creeps:
        features.add("creeping-clock")
    if case.config.slow_deadline_ms:
        features.add("slow-probes")
    if case.config.locality or any(getattr(one, "shares", None) for one in case.commands):
        features.add("locality")
    for command in case.commands:
        if isinstance(command, say.Join | say.Become) and command.behaviour.result == "interrupted":
            features.add("interruptions")
        if command.turns is not None:
            features.add("races")
        if isinstance(command, say.Report) and command.news in ("sent", "finished"):
            features.add("counts")
        if isinstance(command, say.BadInput):
            features.add("bad-input")
        if getattr(command, "model", None) or getattr(command, "models", None):
            features.add("models")
    return frozenset(features)
