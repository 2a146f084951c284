"""The `coordinator` component."""

from schedref.conformance import built_in
from schedref.conformance.components.coordinator.engine import EngineCoordinator

COMPONENT = built_in.component(
    "coordinator",
    "Shares a cluster between concurrent jobs, and merges their demand.",
    engine_adapter=EngineCoordinator,
    reference_needs=frozenset({"fractions", "node-ids", "share-by-resource"}),
    adapters={
        "ray": "schedref.conformance.adapters.ray.coordinator:RayCoordinator",
        "ray-drop-in": "schedref.conformance.adapters.ray.coordinator:RayCoordinatorDropIn",
    },
)
