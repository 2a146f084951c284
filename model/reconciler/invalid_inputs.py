"""The sound objects that a flaw is put into."""

from schedref.model.immutable import evolve
from schedref.model.reconciler.flaws import TWIN, Part, RoundFlaw
from schedref.model.reconciler.messages import ONE_CPU, Group, Node, Round, Scale, Work

NAMES = ("flawed", TWIN)


def with_flaw(view: Round, flaw: RoundFlaw) -> Round:
    """The round, with a part against which the flaw is bad whatever the cluster looks like."""
    view = evolve(view, flaw=flaw)
    if flaw.part is Part.WORK:
        return evolve(view, waiting=(Work(), *view.waiting))
    if flaw.part is Part.NODE:
        group = view.config.groups[0].name if view.config.groups else TWIN
        nodes = (Node(name, group, ONE_CPU, ONE_CPU) for name in NAMES)
        return evolve(view, nodes=(*nodes, *view.nodes))
    groups = tuple(Group(name, min_replicas=1) for name in NAMES)
    cap = 10 if flaw.feature == "cluster-maximum" else None
    config = evolve(view.config, groups=groups, max_workers=cap)
    return evolve(view, config=config, scales=tuple(Scale(name) for name in NAMES))
