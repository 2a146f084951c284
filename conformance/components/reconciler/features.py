"""What an autoscaler may be able to do, and which of that a case relies on."""

from schedref.conformance.case import Case
from schedref.model.reconciler.world import (
    Add,
    Cap,
    Hold,
    Lose,
    Loss,
    RestartHead,
    Rounds,
    Spoil,
    Submit,
)

FEATURES = {
    "added-groups": "Takes a config that has gained a group.",
    "cluster-maximum": "Keeps to `max_workers`, which a RayCluster cannot state.",
    "labels": "Places work by label selectors.",
    "missing-nodes": "Takes a round whose `nodes` leave out live ones.",
    "mixed-gangs": "Reads a gang's bundles of `others` shapes.",
    "options": "Takes `options`, which are ways to deploy it that change no scaling.",
    "reasons": "Says why work found no room.",
    "refusals": "Puts a round's `flaw` into its input, and says whether that is refused.",
    "records": "Shows each change to its records of instances.",
    "reports": "Says how much waiting work it found no room for.",
    "restarts-in-place": "Reads a node's `restarts`, and a round's `head_restarts`.",
    "slow-drains": "Takes a node that still seems alive for a minute after its drain was accepted.",
    "stateless": "Decides each round afresh, as Ray's v1 does. It has no effect beside `records`.",
    "timing": "Gives the CPU time of a timed round.",
    "troubled-calls": "Hands a round's `trouble` to its fake clients.",
}


def needs(case: Case) -> frozenset[str]:
    features = set() if case.config.max_workers is None else {"cluster-maximum"}
    if any(group.labels for group in case.config.groups):
        features.add("labels")
    if case.config.options:
        features.add("options")
    for command in case.commands:
        match command:
            case Submit(work):
                features |= {"labels"} if work.selector else set()
                features |= {"mixed-gangs"} if work.others else set()
            case Hold(held) if any(work.selector for work in held):
                features.add("labels")
            case Cap():
                features.add("cluster-maximum")
            case Spoil(flaw):
                features |= {"refusals", flaw.feature or "refusals"}
            case Add(group):
                features |= {"added-groups", "labels"} if group.labels else {"added-groups"}
            case RestartHead() | Lose(how=Loss.RESTARTS):
                features.add("restarts-in-place")
            case Rounds(timed=timed, drains_slow=slow, trouble=trouble):
                used = {"timing": timed, "slow-drains": slow, "troubled-calls": trouble}
                used["missing-nodes"] = command.nodes_missing
                features |= {feature for feature, is_used in used.items() if is_used}
    return frozenset(features)
