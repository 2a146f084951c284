"""What a scaling delay is told, and what it answers."""

from typing import Annotated, Literal

from schedref.model.immutable import frozen
from schedref.model.values import Milliseconds, Needs, Range, Says, omit_if_default

FEATURES = {
    "fine-time": "Takes passes under 0.1 s apart, and delays that are not whole seconds.",
    "slow-calls": "Lets a wish's `takes_ms` pass inside its call.",
    "bad-input": "Makes the call that a wish's `flaw` stands for.",
}
COARSE_GAP_MS_MIN = 100

Replicas = Annotated[int, Range(0, 1_000_000)]
BadDelayCall = Literal[
    "negative_wish", "fractional_wish", "text_as_wish", "negative_delay", "nan_delay"
]
_FINE = Needs("fine-time", when=lambda ms: (ms or 0) % 1000)


@frozen
class Config:
    """Without a delay of its own, the last replica waits the downscale delay."""

    replicas: Replicas
    upscale_delay_ms: Annotated[Milliseconds, _FINE] = 0
    downscale_delay_ms: Annotated[Milliseconds, _FINE] = 0
    downscale_to_zero_delay_ms: Annotated[
        Milliseconds | None, _FINE, Says("{phrase}, {} to zero")
    ] = None

    phrase = "{replicas:replica} and delays of {upscale_delay_ms} up, {downscale_delay_ms} down"


@frozen
class Wish:
    """One pass of the control loop, some time after the one before.

    With a `flaw`, the adapter first makes up a malformed call of that kind. The clock moves by
    `takes_ms` just after the pass first reads it.
    """

    replicas: Replicas
    after_ms: Annotated[Milliseconds, Says("{} later, {phrase}")] = 0
    flaw: Annotated[
        BadDelayCall | None, Needs("bad-input"), Says("{phrase}, after a malformed call ({})")
    ] = omit_if_default(None)
    takes_ms: Annotated[
        Milliseconds, Needs("slow-calls"), Says("{phrase}, in a pass that takes {}")
    ] = omit_if_default(0)

    phrase = "the policy wishes for {replicas:replica}"


@frozen
class Decision:
    """The number of replicas from now on, and whether a malformed call was refused."""

    replicas: Replicas
    invalid: Annotated[bool, Says("refused as invalid; {phrase}")] = omit_if_default(False)

    phrase = "{replicas:replica}"


Command = Wish
Reply = Decision
