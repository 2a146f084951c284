"""The resource coordinator, as the frame sees it."""

from schedref.conformance.component import Component, Messages, built_in_scenarios
from schedref.conformance.components.coordinator.engine import EngineCoordinator
from schedref.conformance.components.coordinator.faults import FAULTS
from schedref.conformance.components.coordinator.features import FEATURES, needs
from schedref.conformance.components.coordinator.shrinking import simpler
from schedref.conformance.components.coordinator.story import NARRATOR
from schedref.conformance.components.coordinator.variants import VARIANTS
from schedref.conformance.components.coordinator.workloads import CoordinatorGenerator
from schedref.conformance.wire.bridge import AdapterTarget
from schedref.invariants.coordinator.laws import LAWS
from schedref.invariants.coordinator.ledger import CoordinatorLedger
from schedref.invariants.coordinator.scope import CoordinatorScope
from schedref.model.coordinator.machine import Coordinator
from schedref.model.coordinator.messages import Command, Config, Reply

MESSAGES = Messages(Config, Command, Reply)

COMPONENT = Component(
    name="coordinator",
    summary="Shares a cluster between concurrent jobs, and merges their demand.",
    messages=MESSAGES,
    model=Coordinator,
    ledger=CoordinatorLedger,
    own_laws=tuple(LAWS),
    generator=CoordinatorGenerator,
    engine=lambda: AdapterTarget(EngineCoordinator(), MESSAGES),
    narrator=NARRATOR,
    faults=FAULTS,
    variants=VARIANTS,
    features=FEATURES,
    needs=needs,
    reference_needs=frozenset({"fractions", "node-ids", "share-by-resource"}),
    adapters={
        "ray": "schedref.conformance.adapters.ray.coordinator:RayCoordinator",
        "ray-drop-in": "schedref.conformance.adapters.ray.coordinator:RayCoordinatorDropIn",
    },
    scenarios=built_in_scenarios("coordinator"),
    simpler=simpler,
    scope=CoordinatorScope(),
    proofs_at="schedref.invariants.coordinator.proofs:PROOFS",
    engine_proofs_at="schedref.conformance.components.coordinator.engine_proofs:PROOFS",
    picture_at="schedref.conformance.components.coordinator.picture:PICTURE",
    exporter_at="schedref.conformance.components.coordinator.export:export",
)
