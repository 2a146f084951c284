"""What a coordinator may be able to do, and which of that a case relies on."""

from collections.abc import Iterator

from schedref.conformance.case import Case
from schedref.model.coordinator.messages import (
    Command,
    Lag,
    Listings,
    Node,
    NodeJoins,
    Read,
    Request,
    SendsFail,
    Strategy,
)

FEATURES = {
    "fractions": "Requested amounts are kept as given, not rounded up to whole units.",
    "node-ids": "Each grant names its node.",
    "selectors": "Bundles may carry label selectors, and jobs may name a subcluster.",
    "strategies": "A request may name a strategy other than `pack`.",
    "share-by-resource": "A job may share some resources' leftovers and not others'.",
    "fresh-reads": "A read may ask for a tick first.",
    "slow-calls": "Takes `lag`, by which time passes inside a call.",
    "failing-listings": "Takes `listings`, by which listing the nodes fails.",
    "interruptions": "Its sends can be interrupted, by an error that `except Exception` misses.",
    "debug-logs": "Takes `debug_logs`, which turns on all its logging and changes nothing else.",
    "bad-input": "Makes the call that a request's own `flaw` stands for.",
}


def needs(case: Case) -> frozenset[str]:
    joined = [command.node for command in case.commands if isinstance(command, NodeJoins)]
    found = {feature for command in case.commands for feature in _needs_of(command)}
    nodes: list[Node] = [*case.config.nodes, *joined]
    if any(node.subcluster is not None for node in nodes):
        found.add("selectors")
    if case.config.debug_logs:
        found.add("debug-logs")
    return frozenset(found)


def _needs_of(command: Command) -> Iterator[str]:
    match command:
        case Read(fresh=True):
            yield "fresh-reads"
        case Lag():
            yield "slow-calls"
        case Listings():
            yield "failing-listings"
        case SendsFail(is_interrupted=True):
            yield "interruptions"
        case Request():
            if command.subcluster is not None or any(each.selector for each in command.bundles):
                yield "selectors"
            if command.strategy is not Strategy.PACK:
                yield "strategies"
            if command.flaw:
                yield "bad-input"
