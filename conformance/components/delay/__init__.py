"""The `delay` component."""

from schedref.conformance import built_in
from schedref.conformance.case import Case
from schedref.conformance.components.delay.engine import DelayEngine
from schedref.model.delay.messages import COARSE_GAP_MS_MIN


def _needs(case: Case) -> frozenset[str]:
    is_quick = any(wish.after_ms < COARSE_GAP_MS_MIN for wish in case.commands[1:])
    return built_in.needs(case) | ({"fine-time"} if is_quick else set())


COMPONENT = built_in.component(
    "delay",
    "Holds a scaling decision until it has lasted.",
    engine=DelayEngine,
    needs=_needs,
    adapters={"ray": "schedref.conformance.adapters.ray.delay:RayDelay"},
)
