"""The capacity queue, as the frame sees it."""

from schedref.conformance.component import Component, Messages, built_in_scenarios
from schedref.conformance.components.capacity.engine import CapacityEngine
from schedref.conformance.components.capacity.faults import FAULTS, VARIANTS
from schedref.conformance.components.capacity.generator import CapacityGenerator, needs
from schedref.conformance.components.capacity.shrinking import simpler
from schedref.conformance.components.capacity.story import NARRATOR
from schedref.conformance.plain import AdapterTarget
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
    features={
        "ttl": "Reclaims tokens that are older than `ttl_ms`.",
        "line-length": "Reports how many callers the queue has in line.",
        "router": "Has a router in front of the queue, with messages that take time.",
        "bad-input": "Makes the calls that `bad_input` stands for.",
    },
    needs=needs,
    simpler=simpler,
    adapters={
        "ray": "schedref.conformance.adapters.ray_capacity:RayCapacity",
        "ray-drop-in": "schedref.conformance.adapters.ray_capacity_drop_in:RayCapacityDropIn",
    },
    scenarios=built_in_scenarios("capacity"),
    scope=CapacityScope(),
    proofs_at="schedref.invariants.capacity.proofs:PROOFS",
)
