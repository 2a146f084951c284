"""Ways to make a coordinator case simpler that change more than one field."""

from collections.abc import Iterator
from functools import partial

from attrs import evolve

from schedref.conformance.case import Case
from schedref.model.coordinator import messages as say


def simpler(case: Case) -> Iterator[Case]:
    nodes = case.config.nodes
    for at, command in enumerate(case.commands):
        match command:
            case say.NodeJoins(node) if all(node.id != other.id for other in nodes):
                yield case.spliced(at).given(nodes=(*nodes, node))
            case say.Lag():
                # What expires during the call must go on doing so.
                lagging = case.spliced(at, evolve(command, ms=2000))
                for before, earlier in enumerate(case.commands[:at]):
                    if isinstance(earlier, say.Request):
                        yield lagging.spliced(before, evolve(earlier, expire_after_ms=1000))
            case say.Read(fresh=True):
                yield case.spliced(at, say.Tick())
    # A job's requests must agree on their terms, so they lose a shared resource together.
    for name in sorted({name for one in case.commands for name in getattr(one, "shares", ())}):
        yield case.changed(say.Request, partial(_without_share, name))


def _without_share(name: str, request: say.Request) -> say.Request:
    return evolve(request, shares=request.shares - {name})
