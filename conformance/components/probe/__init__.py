"""Request routing, as the frame sees it."""

from schedref.conformance.component import Component, Messages, built_in_scenarios
from schedref.conformance.components.probe.engine import RouterEngine
from schedref.conformance.components.probe.faults import FAULTS
from schedref.conformance.components.probe.features import FEATURES, needs
from schedref.conformance.components.probe.shrinking import simpler
from schedref.conformance.components.probe.story import NARRATOR
from schedref.conformance.components.probe.variants import VARIANTS
from schedref.conformance.components.probe.workloads import ProbeGenerator
from schedref.conformance.wire.bridge import AdapterTarget
from schedref.invariants.probe.laws import LAWS
from schedref.invariants.probe.ledger import ProbeLedger
from schedref.invariants.probe.scope import ProbeScope
from schedref.model.probe.machine import ProbeRouter
from schedref.model.probe.messages import Command, Config, Reply

MESSAGES = Messages(Config, Command, Reply)

COMPONENT = Component(
    name="probe",
    summary="Routes requests by probing queue lengths, and cancels the probes that are late.",
    messages=MESSAGES,
    model=ProbeRouter,
    ledger=ProbeLedger,
    own_laws=tuple(LAWS),
    generator=ProbeGenerator,
    engine=lambda: AdapterTarget(RouterEngine(), MESSAGES),
    narrator=NARRATOR,
    faults=FAULTS,
    variants=VARIANTS,
    features=FEATURES,
    needs=needs,
    reference_needs=frozenset({"view", "logs"}),
    adapters={
        "ray": "schedref.conformance.adapters.ray.probe:RayProbe",
        "ray-drop-in": "schedref.conformance.adapters.ray.probe:DropInProbe",
    },
    scenarios=built_in_scenarios("probe"),
    simpler=simpler,
    scope=ProbeScope(),
    proofs_at="schedref.invariants.probe.proofs:PROOFS",
    picture_at="schedref.conformance.components.probe.picture:PICTURE",
    exporter_at="schedref.conformance.components.probe.export:export",
)
