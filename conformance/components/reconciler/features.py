"""What an autoscaler may be able to do, and which of that a case relies on."""

from schedref.conformance.case import Case
from schedref.model.reconciler.world import (
    Cap,
    Hold,
    Rounds,
    Spoil,
    Submit,
)

FEATURES = {
    "cluster-maximum": "Keeps to `max_workers`, which a RayCluster cannot state.",
    "labels": "Places work by label selectors.",
    "mixed-gangs": "Reads a gang's bundles of `others` shapes.",
    "reasons": "Says why work found no room.",
    "refusals": "Puts a round's `flaw` into its input, and says whether that is refused.",
    "records": "Shows each change to its records of instances.",
    "reports": "Says how much waiting work it found no room for.",
    "timing": "Gives the CPU time of a timed round.",
}


def needs(case: Case) -> frozenset[str]:
    features = set() if case.config.max_workers is None else {"cluster-maximum"}
    if any(group.labels for group in case.config.groups):
        features.add("labels")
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
            case Rounds(timed=True):
                features.add("timing")
    return frozenset(features)
