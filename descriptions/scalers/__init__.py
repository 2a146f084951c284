"""Describes an autoscaler, so that `schedref check` can judge it."""

from typing import Literal

from schedref.described import Description
from schedref.scalers._cloud import Cloud

__all__ = ["Cloud", "Scaler"]


class Scaler(Description):
    """Describes an autoscaler. Define `create` and `tick`. Either may be async.

    create(cloud)           a new scaler, for a cloud that has no workers yet
    tick(scaler, cloud)     one pass of its loop
    """

    # The seconds from one tick to the next.
    period_s: float = 5
    # A worker runs `cloud.slots` tasks. Without this, it runs one.
    has_slots: bool = False
    # It launches up to the minimum with no demand.
    fills_minimum: bool = False
    # "idle": a worker goes only after it was not needed for `cloud.delay_s`.
    # "lasting": workers go only after demand has been lower for that long.
    scale_down: Literal["idle", "lasting"] | None = None

    component = "scaler"
    schedref_adapter = "schedref.conformance.harness.scaler:ScalerAdapter"
