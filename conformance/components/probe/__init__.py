"""The `probe` component."""

from schedref.conformance import built_in
from schedref.conformance.components.probe.engine import RouterEngine

COMPONENT = built_in.component(
    "probe",
    "Routes requests by probing queue lengths, and cancels the probes that are late.",
    engine_adapter=RouterEngine,
    reference_needs=frozenset({"view", "logs"}),
    adapters={
        "ray": "schedref.conformance.adapters.ray.probe:RayProbe",
        "ray-drop-in": "schedref.conformance.adapters.ray.probe:DropInProbe",
    },
)
