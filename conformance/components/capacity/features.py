"""What a capacity queue may be able to do, and which of that a case relies on."""

from schedref.conformance.case import Case
from schedref.model.capacity.messages import (
    Acquire,
    BadInput,
    Config,
    QueueDies,
    Race,
    RouterDies,
    actions_of,
)

FEATURES = {
    "ttl": "Reclaims tokens that are older than `ttl_ms`.",
    "line-length": "Reports how many callers the queue has in line.",
    "router": "Has a router in front of the queue, with messages that take time.",
    "revocation": "Takes back a grant whose replica leaves before the caller wakes.",
    "reservations": "Routes a request again whose reservation a replica has turned away.",
    "unsent-reservations": "Takes back the token of a reservation that ends unsent.",
    "leases": "Takes back the tokens of a router that has died.",
    "call-endings": "Takes `calls`, by which calls to a dead queue hang or raise other errors.",
    "creeping-clock": "Takes `clock_creeps`, by which time passes between readings of the clock.",
    "bad-input": "Makes the calls that `bad_input` stands for.",
}


def needs(case: Case) -> frozenset[str]:
    config: Config = case.config
    bad_input = next((each for each in case.commands if isinstance(each, BadInput)), None)
    wanted: dict[str, object] = {
        "ttl": config.ttl_ms,
        "router": config.router,
        "creeping-clock": config.clock_creeps or None,
        "bad-input": bad_input,
    }
    for command in case.commands:
        if isinstance(command, Race) and command.is_unheard:
            wanted["revocation"] = command
        if isinstance(command, QueueDies) and command != QueueDies():
            wanted["call-endings"] = command
        if any(isinstance(one, Acquire) and one.is_turned_away for one in actions_of(command)):
            wanted["reservations"] = command
        if any(isinstance(one, Acquire) and one.is_never_sent for one in actions_of(command)):
            wanted["unsent-reservations"] = command
        if isinstance(command, RouterDies):
            wanted["leases"] = command
    return frozenset(feature for feature, setting in wanted.items() if setting is not None)
