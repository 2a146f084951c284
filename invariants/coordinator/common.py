"""What the coordinator's laws have in common."""

from schedref.invariants.coordinator.ledger import CoordinatorLedger
from schedref.invariants.law import Event
from schedref.invariants.text import resources
from schedref.model.coordinator.messages import Bundle, BundleFlaw, Command, Reply

CoordinatorEvent = Event[CoordinatorLedger, Command, Reply]

REQUEST_DOC = "The docstring of Ray Data's AutoscalingCoordinator.request_resources"

FLAWS = {
    BundleFlaw.NAN_AMOUNT: " but CPU: NaN",
    BundleFlaw.TEXT_AMOUNT: ' but CPU: "1", as text',
    BundleFlaw.NUMBER_AS_NAME: " and a resource whose name is the number 7",
    None: "",
}


def bundle_text(bundle: Bundle, *, counted: bool = True) -> str:
    times = f"{bundle.count} x " if counted and bundle.count > 1 else ""
    conditions = " and ".join(f'{key}="{value}"' for key, value in sorted(bundle.selector.items()))
    where = f" where {conditions}" if conditions else ""
    return f"{times}{resources(bundle.resources)}{FLAWS[bundle.flaw]}{where}"
