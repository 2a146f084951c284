"""The policy file, as the frame sees it."""

from schedref.conformance.component import Component, Messages, built_in_scenarios
from schedref.conformance.components.policy.engine import PolicyEngine
from schedref.conformance.components.policy.faults import FAULTS
from schedref.conformance.components.policy.features import FEATURES, needs
from schedref.conformance.components.policy.story import NARRATOR
from schedref.conformance.components.policy.variants import VARIANTS
from schedref.conformance.components.policy.workloads import PolicyGenerator
from schedref.invariants.policy.laws import LAWS
from schedref.invariants.policy.ledger import PolicyLedger
from schedref.invariants.policy.scope import PolicyScope
from schedref.model.policy.machine import Policy
from schedref.model.policy.messages import Command, Config, Reply

COMPONENT = Component(
    name="policy",
    summary="Reads a router policy file, and puts each request into a class.",
    messages=Messages(Config, Command, Reply),
    model=Policy,
    ledger=PolicyLedger,
    own_laws=tuple(LAWS),
    generator=PolicyGenerator,
    engine=PolicyEngine,
    narrator=NARRATOR,
    faults=FAULTS,
    variants=VARIANTS,
    features=FEATURES,
    needs=needs,
    adapters={"dynamo": "schedref.conformance.adapters.dynamo.policy:DynamoPolicy"},
    scenarios=built_in_scenarios("policy"),
    scope=PolicyScope(),
    proofs_at="schedref.invariants.policy.proofs:PROOFS",
    picture_at="schedref.conformance.components.policy.picture:PICTURE",
)
