"""The capacity queue, as the frame sees it."""

from schedref.conformance.component import Component, Messages, built_in_scenarios
from schedref.conformance.components.capacity.engine import CapacityEngine
from schedref.conformance.components.capacity.faults import FAULTS
from schedref.conformance.components.capacity.features import FEATURES, needs
from schedref.conformance.components.capacity.shrinking import simpler
from schedref.conformance.components.capacity.story import NARRATOR
from schedref.conformance.components.capacity.variants import VARIANTS
from schedref.conformance.components.capacity.workloads import CapacityGenerator
from schedref.conformance.wire.bridge import AdapterTarget
from schedref.invariants.capacity.laws import LAWS
from schedref.invariants.capacity.ledger import CapacityLedger
from schedref.invariants.capacity.scope import CapacityScope
from schedref.model.capacity.machine import Capacity
from schedref.model.capacity.messages import Command, Config, Reply

MESSAGES = Messages(Config, Command, Reply)

COMPONENT = Component(
    name="capacity",
    summary="Hands out tokens for the least loaded replica, with waiters and a TTL.",
    messages=MESSAGES,
    model=Capacity,
    ledger=CapacityLedger,
    own_laws=tuple(LAWS),
    generator=CapacityGenerator,
    engine=lambda: AdapterTarget(CapacityEngine(), MESSAGES),
    narrator=NARRATOR,
    faults=FAULTS,
    variants=VARIANTS,
    features=FEATURES,
    needs=needs,
    simpler=simpler,
    adapters={
        "ray": "schedref.conformance.adapters.ray.capacity:RayCapacity",
        "ray-drop-in": "schedref.conformance.adapters.ray.capacity_drop_in:RayCapacityDropIn",
    },
    scenarios=built_in_scenarios("capacity"),
    scope=CapacityScope(),
    proofs_at="schedref.invariants.capacity.proofs:PROOFS",
    engine_proofs_at="schedref.conformance.components.capacity.engine_proofs:PROOFS",
    picture_at="schedref.conformance.components.capacity.picture:PICTURE",
    exporter_at="schedref.conformance.components.capacity.export:export",
)
