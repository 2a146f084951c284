"""The `reconciler` component."""

from schedref.conformance import built_in
from schedref.conformance.component import Messages, Stage
from schedref.conformance.components.reconciler import diagram, measurements
from schedref.conformance.components.reconciler.engine import ReconcilerEngine
from schedref.conformance.components.reconciler.stage import InTheWorld
from schedref.model.reconciler.commands import Command
from schedref.model.reconciler.machine import WorldReply
from schedref.model.reconciler.messages import Actions, Config, Round

ADAPTERS = "schedref.conformance.adapters.ray.reconciler"

COMPONENT = built_in.component(
    "reconciler",
    "Launches and stops machines so that a cluster fits its demand.",
    messages=Messages(Config, Command, WorldReply),
    stage=Stage(Messages(Config, Round, Actions), InTheWorld, lambda staged: staged.autoscaler),
    cases_min=50,
    engine=ReconcilerEngine,
    reference_needs=frozenset({"records", "reports"}),
    adapters={
        "ray": f"{ADAPTERS}.adapter:RayReconciler",
        "ray-drop-in": f"{ADAPTERS}.adapter:RayWithOurScheduler",
        "ray-v1": f"{ADAPTERS}.v1:RayV1Reconciler",
    },
    measurements=measurements.MEASUREMENTS,
    further_measurements=measurements.FURTHER_MEASUREMENTS,
    spec_sections={"lifecycle": diagram.lifecycle, "invalid-inputs": diagram.invalid_inputs},
)
