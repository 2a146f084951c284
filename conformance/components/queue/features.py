"""What a policy queue may be able to show, and what a case asks of it."""

from schedref.conformance.case import Case
from schedref.model.queue.messages import Advance, BadInput, BreakCallback, Crash, Submit

# A jump of this many seconds dwarfs the real time between the arrivals of one case.
LONG_JUMP_S = 1000

FEATURES = {
    "host": "Runs the queue inside a host that dispatches to workers (`bare` is false).",
    "bare": "Lets the caller pop, recheck and remove (`bare` is true).",
    "awaited": "Has a host in which each request is a call that waits (`awaited` is true).",
    "clock": "Runs on the case's clock: `advance`, deadlines, and jumps of any size.",
    "early-readings": "Takes `early_readings`, by which an `advance` ends inside a call.",
    "cached-tokens": "Takes a request's cached tokens as given.",
    "lcfs": "Has the last-come, first-served policy.",
    "class-view": "Shows each class's counters, credit and order in a view.",
    "by-load": "Chooses among workers by their load alone.",
    "memory": "Says in a view how many requests that have left are still in its memory.",
    "crashes": "Takes `crash`: a worker leaves between a hand-off and the caller's hearing of it.",
    "callbacks": "Takes `break_callback`: the function that tells callers raises.",
    "bad-input": "Makes the calls that `bad_input` stands for.",
}


def needs(case: Case) -> frozenset[str]:
    submits = [command for command in case.commands if isinstance(command, Submit)]
    needed = {
        "host": not case.config.bare,
        "bare": case.config.bare,
        "awaited": case.config.awaited,
        "bad-input": any(isinstance(command, BadInput) for command in case.commands),
        "crashes": any(isinstance(command, Crash) for command in case.commands),
        "callbacks": any(isinstance(command, BreakCallback) for command in case.commands),
        "clock": any(isinstance(command, Advance) for command in case.commands)
        or any(each.timeout_s is not None or each.jump_s % LONG_JUMP_S for each in submits),
        "early-readings": any(
            isinstance(command, Advance) and command.early_readings for command in case.commands
        ),
        "cached-tokens": any(each.cached_tokens for each in submits),
        "lcfs": any(each.policy == "lcfs" for each in case.config.classes),
    }
    return frozenset(feature for feature, is_needed in needed.items() if is_needed)
