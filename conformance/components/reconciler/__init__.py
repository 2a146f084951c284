"""The reconciler, as the frame sees it."""

from schedref.conformance.component import Component, Messages, Stage, built_in_scenarios
from schedref.conformance.components.reconciler import diagram, workloads
from schedref.conformance.components.reconciler.engine import ReconcilerEngine
from schedref.conformance.components.reconciler.faults import FAULTS
from schedref.conformance.components.reconciler.features import FEATURES, needs
from schedref.conformance.components.reconciler.measurements import (
    FURTHER_MEASUREMENTS,
    MEASUREMENTS,
)
from schedref.conformance.components.reconciler.shrinking import simpler
from schedref.conformance.components.reconciler.stage import InTheWorld
from schedref.conformance.components.reconciler.story import NARRATOR
from schedref.conformance.components.reconciler.variants import VARIANTS
from schedref.invariants.reconciler.laws import LAWS
from schedref.invariants.reconciler.ledger import ReconcilerLedger
from schedref.invariants.reconciler.scope import ReconcilerScope
from schedref.model.reconciler.messages import Actions, Config, Round
from schedref.model.reconciler.stage import Staged, WorldReply
from schedref.model.reconciler.world import Command

ADAPTER = "schedref.conformance.adapters.ray.reconciler.adapter"
ADAPTER_V1 = "schedref.conformance.adapters.ray.reconciler.v1"

COMPONENT = Component(
    name="reconciler",
    summary="Launches and stops machines so that a cluster fits its demand.",
    messages=Messages(Config, Command, WorldReply),
    stage=Stage(Messages(Config, Round, Actions), InTheWorld, lambda staged: staged.autoscaler),
    model=Staged,
    ledger=ReconcilerLedger,
    own_laws=tuple(LAWS),
    generator=workloads.ReconcilerGenerator,
    engine=ReconcilerEngine,
    narrator=NARRATOR,
    faults=FAULTS,
    variants=VARIANTS,
    features=FEATURES,
    needs=needs,
    reference_needs=frozenset({"records", "reports"}),
    adapters={
        "ray": f"{ADAPTER}:RayReconciler",
        "ray-drop-in": f"{ADAPTER}:RayWithOurScheduler",
        "ray-v1": f"{ADAPTER_V1}:RayV1Reconciler",
    },
    scenarios=built_in_scenarios("reconciler"),
    cases_min=50,
    measurements=MEASUREMENTS,
    further_measurements=FURTHER_MEASUREMENTS,
    simpler=simpler,
    scope=ReconcilerScope(),
    proofs_at="schedref.invariants.reconciler.proofs:PROOFS",
    picture_at="schedref.conformance.components.reconciler.picture:PICTURE",
    spec_sections={"lifecycle": diagram.lifecycle, "flaws": diagram.flaws},
)
