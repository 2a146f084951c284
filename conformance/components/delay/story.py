"""The scaling delay in plain words."""

from schedref.conformance.component import Narrator
from schedref.invariants.text import count, seconds
from schedref.model.delay import Config, Decision, Wish


def _config(config: Config) -> str:
    to_zero = config.downscale_to_zero_delay_ms
    return (
        f"{count(config.replicas, 'replica')} and delays of {seconds(config.upscale_delay_ms)} up, "
        f"{seconds(config.downscale_delay_ms)} down"
        + ("" if to_zero is None else f", {seconds(to_zero)} to zero")
    )


def _command(wish: Wish) -> str:
    later = f"{seconds(wish.after_ms)} later, " if wish.after_ms else ""
    flaw = f"a malformed call ({wish.flaw.replace('_', ' ')}), and then " if wish.flaw else ""
    slow = f", in a pass that takes {seconds(wish.takes_ms)}" if wish.takes_ms else ""
    return f"{later}{flaw}the policy wishes for {count(wish.replicas, 'replica')}{slow}"


def _reply(decision: Decision) -> str:
    return "refused as invalid; " * decision.invalid + count(decision.replicas, "replica")


NARRATOR = Narrator(_config, _command, _reply)
