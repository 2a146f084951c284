"""The `queue` component."""

from schedref.conformance import built_in
from schedref.conformance.components.queue.engine import QueueEngine
from schedref.conformance.components.queue.planted_bugs import DynamoCredit

COMPONENT = built_in.component(
    "queue",
    "Deficit round robin over policy classes, with worker lanes.",
    engine=QueueEngine,
    adapters={"dynamo": "schedref.conformance.adapters.dynamo.queue:DynamoQueue"},
    stand_ins={"dynamo": DynamoCredit},
)
