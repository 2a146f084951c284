"""What a pool may be able to do, and which of that a case relies on."""

from schedref.conformance.case import Case
from schedref.model.pool.messages import Close, Release, Resize

FEATURES = {
    "many": "Takes a limit above one.",
    "first-come": "Serves waiters in the order in which they came.",
    "timeout": "Lets a caller give up after a set time.",
    "connections": "Opens its connections with the fake `connect`.",
    "resources": "Hands out things that can be told apart.",
    "discard": "Lets a holder give up a broken resource.",
    "raising": "Has a block of its own, in which a holder can raise.",
    "drops-interrupted": "Never lends again what was held by a block that ended by an exception.",
    "resize": "Lets the limit be changed.",
    "close": "Can be closed.",
    "free": "Reports how many slots are free.",
    "creeping-clock": "Takes `clock_creeps`, by which time passes between readings of the clock.",
}


def needs(case: Case) -> frozenset[str]:
    config, commands = case.config, case.commands
    relied_on = {
        "many": config.limit > 1,
        "timeout": config.timeout_ms is not None,
        "connections": config.is_slow,
        "creeping-clock": config.clock_creeps,
        "discard": any(isinstance(each, Release) and each.is_broken for each in commands),
        "raising": any(isinstance(each, Release) and each.raises for each in commands),
        "resize": any(isinstance(each, Resize) for each in commands),
        "close": any(isinstance(each, Close) for each in commands),
    }
    return frozenset(feature for feature, is_needed in relied_on.items() if is_needed)
