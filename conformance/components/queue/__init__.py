"""The policy queue, as the frame sees it."""

from schedref.conformance.component import Component, Messages, built_in_scenarios
from schedref.conformance.components.queue.engine import QueueEngine
from schedref.conformance.components.queue.faults import FAULTS, DynamoCredit
from schedref.conformance.components.queue.features import FEATURES, needs
from schedref.conformance.components.queue.shrinking import simpler
from schedref.conformance.components.queue.story import NARRATOR
from schedref.conformance.components.queue.variants import VARIANTS
from schedref.conformance.components.queue.workloads import QueueGenerator
from schedref.invariants.queue.laws import LAWS
from schedref.invariants.queue.ledger import QueueLedger
from schedref.invariants.queue.scope import QueueScope
from schedref.model.queue.machine import Queue
from schedref.model.queue.messages import Command, Config, Reply

COMPONENT = Component(
    name="queue",
    summary="Deficit round robin over policy classes, with worker lanes.",
    messages=Messages(Config, Command, Reply),
    model=Queue,
    ledger=QueueLedger,
    own_laws=tuple(LAWS),
    generator=QueueGenerator,
    engine=QueueEngine,
    narrator=NARRATOR,
    faults=FAULTS,
    variants=VARIANTS,
    features=FEATURES,
    needs=needs,
    adapters={"dynamo": "schedref.conformance.adapters.dynamo.queue:DynamoQueue"},
    scenarios=built_in_scenarios("queue"),
    simpler=simpler,
    surrogates={"dynamo": DynamoCredit},
    scope=QueueScope(),
    proofs_at="schedref.invariants.queue.proofs:PROOFS",
    engine_proofs_at="schedref.conformance.components.queue.engine_proofs:PROOFS",
    picture_at="schedref.conformance.components.queue.picture:PICTURE",
)
