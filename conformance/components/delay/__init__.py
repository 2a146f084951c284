"""The scaling delay, as the frame sees it."""

from schedref.conformance.component import Component, Messages, built_in_scenarios
from schedref.conformance.components.delay.engine import DelayEngine
from schedref.conformance.components.delay.faults import FAULTS
from schedref.conformance.components.delay.features import FEATURES, needs
from schedref.conformance.components.delay.shrinking import simpler
from schedref.conformance.components.delay.story import NARRATOR
from schedref.conformance.components.delay.variants import VARIANTS
from schedref.conformance.components.delay.workloads import DelayGenerator
from schedref.invariants.delay.laws import LAWS
from schedref.invariants.delay.ledger import DelayLedger
from schedref.invariants.delay.scope import DelayScope
from schedref.model.delay import Config, Decision, Delay, Wish

COMPONENT = Component(
    name="delay",
    summary="Holds a scaling decision until it has lasted.",
    messages=Messages(Config, Wish, Decision),
    model=Delay,
    ledger=DelayLedger,
    own_laws=tuple(LAWS),
    generator=DelayGenerator,
    engine=DelayEngine,
    narrator=NARRATOR,
    faults=FAULTS,
    variants=VARIANTS,
    features=FEATURES,
    needs=needs,
    adapters={"ray": "schedref.conformance.adapters.ray.delay:RayDelay"},
    scenarios=built_in_scenarios("delay"),
    simpler=simpler,
    scope=DelayScope(),
    proofs_at="schedref.invariants.delay.proofs:PROOFS",
    engine_proofs_at="schedref.conformance.components.delay.engine_proofs:PROOFS",
    picture_at="schedref.conformance.components.delay.picture:PICTURE",
    exporter_at="schedref.conformance.components.delay.export:export",
)
