"""Request routing, as the frame sees it."""

from schedref.conformance.component import Component, Messages, built_in_scenarios
from schedref.conformance.components.probe.engine import RouterEngine
from schedref.conformance.components.probe.faults import FAULTS
from schedref.conformance.components.probe.generator import ProbeGenerator, needs, simpler
from schedref.conformance.components.probe.story import NARRATOR
from schedref.conformance.components.probe.variants import VARIANTS
from schedref.conformance.plain import AdapterTarget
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
    own_laws=LAWS,
    generator=ProbeGenerator,
    engine=lambda: AdapterTarget(RouterEngine(), MESSAGES),
    narrator=NARRATOR,
    faults=FAULTS,
    variants=VARIANTS,
    features={
        "view": "Replies give `members`, `cached` and `tasks`.",
        "logs": "Replies tell of logged stragglers and errors, and give `unretrieved`.",
        "races": "Commands may have `turns`.",
        "counts": "The router takes the reports `sent` and `finished`.",
        "models": "Replicas may hold models, and requests may name one.",
        "bad-input": "Makes the calls that `bad_input` stands for.",
        "unordered": "It has a policy that keeps no order among requests.",
        "capacity-fallback": "It has a capacity router that falls back to probing.",
    },
    needs=needs,
    reference_needs=frozenset({"view", "logs"}),
    adapters={
        "ray": "schedref.conformance.adapters.ray_probe:RayProbe",
        "ray-drop-in": "schedref.conformance.adapters.ray_probe:DropInProbe",
    },
    scenarios=built_in_scenarios("probe"),
    simpler=simpler,
    scope=ProbeScope(),
    proofs_at="schedref.invariants.probe.proofs:PROOFS",
)
