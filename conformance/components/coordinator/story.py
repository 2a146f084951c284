"""The coordinator in plain words."""

from itertools import groupby

from schedref.conformance.component import Narrator
from schedref.invariants.coordinator.common import bundle_text
from schedref.invariants.fields import phrase
from schedref.invariants.text import listing, resources, seconds
from schedref.model.coordinator import messages as say
from schedref.model.coordinator.messages import Command, Config, Reply

ERROR_LENGTH_MAX = 140


def _kind_of(node: say.Node) -> str:
    labels = "".join(f' {key}="{value}"' for key, value in sorted(node.labels.items()))
    return resources(node.resources) + labels + (" (the head)" if node.head else "")


def _config(config: Config) -> str:
    groups = ((kind, [node.id for node in run]) for kind, run in groupby(config.nodes, _kind_of))
    parts = [
        f"node {ids[0]} with {kind}" if len(ids) == 1 else f"{len(ids)} nodes, each with {kind}"
        for kind, ids in groups
    ]
    return ("; ".join(parts) or "no nodes") + "; debug logging is on" * config.debug_logs


def _request(request: say.Request) -> str:
    wishes = [bundle_text(bundle) for bundle in request.bundles]
    if request.shares:
        wishes.append(f"a share of the leftover {listing(sorted(request.shares))}")
    terms = []
    if request.priority is not say.Priority.MEDIUM:
        terms.append(f"{request.priority.value} priority")
    if request.strategy is not say.Strategy.PACK:
        terms.append(request.strategy.name)
    if request.subcluster is not None:
        terms.append(f'in subcluster "{request.subcluster}"')
    if request.expire_after_ms != say.HOUR_MS:
        terms.append(f"for {seconds(request.expire_after_ms)}")
    if request.flaw:
        terms.append(f"with bad input: {request.flaw.value.replace('_', ' ')}")
    how = f" ({listing(terms)})" if terms else ""
    return f"{request.job} requests {' and '.join(wishes) or 'nothing'}{how}"


def _command(command: Command) -> str:
    match command:
        case say.Request():
            return _request(command)
        case say.NodeJoins(node):
            return f"node {node.id} joins with {_kind_of(node)}"
        case say.Listings(fail):
            return f"listing the nodes {'starts to fail' if fail else 'works again'}"
    return phrase(command)


def _holding(job: str, grants: tuple[say.Grant, ...]) -> str:
    nodes = sorted({grant.node for grant in grants if grant.node is not None})
    where = f" on {listing(nodes)}" if nodes else ""
    return f"{job} holds {resources(say.total(grant.resources for grant in grants))}{where}"


def _reply(reply: Reply) -> str:
    parts = []
    if (error := reply.error) is not None:
        cut = error[:ERROR_LENGTH_MAX] + "..." * (len(error) > ERROR_LENGTH_MAX)
        parts.append(f"raises {cut}")
    held = [
        (job, each) for job, each in reply.grants.items() if say.total(g.resources for g in each)
    ]
    parts += [_holding(job, grants) for job, grants in sorted(held)] or ["nothing is granted"]
    if reply.sent:
        parts.append(f"demand sent: {listing(map(bundle_text, reply.sent))}")
    flags = {
        "the caller's bundles were changed": reply.arguments_changed,
        "ticking has stopped": not reply.ticking,
        "an amount is not a finite number": reply.garbled,
    }
    return "; ".join(parts + [text for text, is_so in flags.items() if is_so])


NARRATOR = Narrator(_config, _command, _reply)
