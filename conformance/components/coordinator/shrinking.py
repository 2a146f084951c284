"""Ways to make a coordinator case simpler that change more than one field."""

from collections.abc import Iterator

from attrs import evolve

from schedref.conformance.case import Case
from schedref.model.coordinator import messages as say


def simpler(case: Case) -> Iterator[Case]:
    nodes = case.config.nodes
    for index, command in enumerate(case.commands):
        before, after = case.commands[:index], case.commands[index + 1 :]
        match command:
            case say.NodeJoins(node) if all(node.id != other.id for other in nodes):
                yield Case(evolve(case.config, nodes=(*nodes, node)), before + after)
            case say.Lag():
                # What expires during the call must go on doing so.
                for at, earlier in enumerate(before):
                    if isinstance(earlier, say.Request):
                        brief = evolve(earlier, expire_after_ms=1000)
                        rest = (*before[at + 1 :], evolve(command, ms=2000), *after)
                        yield Case(case.config, (*before[:at], brief, *rest))
            case say.Read(fresh=True):
                yield Case(case.config, (*before, say.Tick(), *after))
    # A job's requests must agree on their terms, so they lose a shared resource together.
    requests = [command for command in case.commands if isinstance(command, say.Request)]
    for name in sorted({name for request in requests for name in request.shares}):
        commands = tuple(
            evolve(each, shares=each.shares - {name}) if isinstance(each, say.Request) else each
            for each in case.commands
        )
        yield Case(case.config, commands)
