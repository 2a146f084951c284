"""The `capacity` component."""

from schedref.conformance import built_in
from schedref.conformance.components.capacity.engine import CapacityEngine

COMPONENT = built_in.component(
    "capacity",
    "Hands out tokens for the least loaded replica, with waiters and a TTL.",
    CapacityEngine,
    adapters={
        "ray": "schedref.conformance.adapters.ray.capacity:RayCapacity",
        "ray-drop-in": "schedref.conformance.adapters.ray.capacity:RayCapacityDropIn",
    },
    cases_min=200,
)
