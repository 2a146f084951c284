"""What a capacity queue may be able to do, and which of that a case relies on."""

from schedref.conformance.case import Case
from schedref.model.capacity.messages import (
    BadInput,
    Config,
)

FEATURES = {
    "ttl": "Reclaims tokens that are older than `ttl_ms`.",
    "line-length": "Reports how many callers the queue has in line.",
    "router": "Has a router in front of the queue, with messages that take time.",
    "bad-input": "Makes the calls that `bad_input` stands for.",
}


def needs(case: Case) -> frozenset[str]:
    config: Config = case.config
    bad_input = next((each for each in case.commands if isinstance(each, BadInput)), None)
    wanted = {"ttl": config.ttl_ms, "router": config.router, "bad-input": bad_input}
    return frozenset(feature for feature, setting in wanted.items() if setting is not None)
