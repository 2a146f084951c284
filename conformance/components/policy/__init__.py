"""The `policy` component."""

from schedref.conformance import built_in
from schedref.conformance.components.policy.engine import PolicyEngine
from schedref.conformance.components.policy.features import FEATURES, needs

COMPONENT = built_in.component(
    "policy",
    "Reads a router policy file, and puts each request into a class.",
    engine=PolicyEngine,
    features=FEATURES,
    needs=needs,
    adapters={"dynamo": "schedref.conformance.adapters.dynamo.policy:DynamoPolicy"},
)
