"""What a scaling delay may be able to do, and which of that a case relies on."""

from schedref.conformance.case import Case

FINE_TIME = "fine-time"
BAD_INPUT = "bad-input"
SLOW_CALLS = "slow-calls"
FEATURES = {
    FINE_TIME: "Takes passes under 0.1 s apart, and delays that are not whole seconds.",
    SLOW_CALLS: "Lets a wish's `takes_ms` pass inside its call.",
    BAD_INPUT: "Makes the call that a wish's `flaw` stands for.",
}
COARSE_GAP_MS_MIN = 100


def needs(case: Case) -> frozenset[str]:
    wanted = {
        BAD_INPUT: any(wish.flaw for wish in case.commands),
        SLOW_CALLS: any(wish.takes_ms for wish in case.commands),
    }
    return _time_needs(case).union(filter(wanted.__getitem__, wanted))


def _time_needs(case: Case) -> frozenset[str]:
    config = case.config
    delays_ms = config.upscale_delay_ms, config.downscale_delay_ms
    if any(delay_ms % 1000 for delay_ms in (*delays_ms, config.downscale_to_zero_delay_ms or 0)):
        return frozenset({FINE_TIME})
    is_quick = any(wish.after_ms < COARSE_GAP_MS_MIN for wish in case.commands[1:])
    return frozenset({FINE_TIME} if is_quick else ())
