"""The queue's invariant: every state and ledger that a shape allows.

Fairness rests on a balance. For classes a and b, take the top-ups that a is ahead by (0 or 1),
less a's credit in rounds, plus b's. Every pop moves a's lead by just what it moves the balance,
and the balance is confined because credit is. So the lead is confined too.
"""

import math
from itertools import permutations

from schedref.invariants.proving.symbolic import Path, every
from schedref.invariants.queue.ledger import Look, QueueLedger
from schedref.invariants.queue.shape import Shape
from schedref.invariants.queue.shares import Lead, Leads
from schedref.model.immutable import evolve
from schedref.model.queue.bare import State
from schedref.model.queue.messages import ClassView, Config, View, Waiting
from schedref.model.queue.ring import Ring
from schedref.model.queue.terms import Entry, Fleet, Lane, Running
from schedref.model.values import Map


def any_state(shape: Shape, path: Path, config: Config) -> tuple[State, QueueLedger]:
    now_s = path.integer("now") if shape.deadlines else 0
    waiting = path.choice("waiting", range(shape.requests + 1))
    entries = tuple(_entry(shape, path, config, f"r{at}", now_s) for at in range(waiting))
    largest = Map({e.policy_class: path.integer(f"largest_{e.policy_class}", 1) for e in entries})
    path.assume(every(entry.cost <= largest[entry.policy_class] for entry in entries))
    ring = _ring(shape, path, config, largest)
    fleet = Fleet.of(config) if config.bare else _fleet(shape, path, config, waiting)
    state = State(config, fleet, ring, now_s, entries)
    leads = _leads(path, config, ring, largest)
    ledger = QueueLedger(config, fleet, now_s, entries, largest=largest, leads=leads)
    if config.bare:
        state, ledger = _with_parked_lanes(shape, path, state, ledger)
    else:
        _assume_at_rest(path, state, ledger)
    look = _look(shape, path, state) if shape.views and path.flag("looked") else None
    return state, evolve(ledger, look=look, features=path.features)


def usual_names(state: State, ledger: QueueLedger) -> dict[str, str]:
    """Requests are numbered: those that wait, those that run, and those gone since the view."""
    names = [entry.request for entry in state.entries]
    names += [each.request for each in state.fleet.running]
    if look := ledger.look:
        seen = (each.request for view in look.view.classes for each in view.waiting)
        names += [name for name in seen if name in look.removed]
    return {name: f"r{at}" for at, name in enumerate(names)}


def _entry(shape: Shape, path: Path, config: Config, name: str, now_s: int) -> Entry:
    own = path.choice(f"{name}_class", config.classes)
    raw = path.integer(f"{name}_tokens", 1)
    cached = path.integer(f"{name}_cached", 0, raw) if shape.cached else 0
    pinned, allowed = path.choice(f"{name}_placement", shape.placements)
    due_s = path.optional(f"{name}_due", now_s + 1) if shape.deadlines else None
    priority = path.integer(f"{name}_priority") if shape.priorities else 0
    score = path.integer(f"{name}_score", None) if shape.jumps or shape.deadlines else 0
    rank = -priority, math.inf if due_s is None else due_s, -score * shape.score_unit
    return Entry(name, own.name, raw, cached, pinned, allowed, due_s, rank)


def _ring(shape: Shape, path: Path, config: Config, largest: Map[str, int]) -> Ring:
    if not shape.serves:
        return Ring((0,) * len(config.classes))
    credits = []
    for own in config.classes:
        credit = 0
        if own.name in largest:
            credit = path.integer(f"credit_{own.name}")
            path.assume((credit < own.quantum) | (credit < largest[own.name]))
            path.assume(largest[own.name] <= shape.laps * own.quantum)
        credits.append(credit)
    return Ring(tuple(credits), path.choice("turn", range(len(credits))), path.flag("topped_up"))


def _leads(path: Path, config: Config, ring: Ring, largest: Map[str, int]) -> Leads:
    leads = {}
    for (a, ahead), (b, behind) in permutations(enumerate(config.classes), 2):
        if (
            ahead.name in largest
            and behind.name in largest
            and path.flag(f"{ahead.name}_leads_{b}")
        ):
            # A class is one top-up ahead from its own until that of the other.
            last = ring.turn if ring.topped_up else ring.turn - 1
            top_ups = int((last - a) % len(ring.credits) < (b - a) % len(ring.credits))
            balance = (
                top_ups * ahead.quantum * behind.quantum
                - ring.credits[a] * behind.quantum
                + ring.credits[b] * ahead.quantum
            )
            lowest = -(ahead.quantum + largest[ahead.name]) * behind.quantum
            amount = path.integer(f"lead_{ahead.name}_{behind.name}", 1, balance - lowest)
            tokens = (path.integer(f"served_{ahead.name}_{behind.name}_{at}") for at in range(2))
            leads[ahead.name, behind.name] = Lead(amount, *tokens)
    return Map(leads)


def _with_parked_lanes(
    shape: Shape, path: Path, state: State, ledger: QueueLedger
) -> tuple[State, QueueLedger]:
    """A parked lane is one that the observer suspects, unless its class is to be rechecked."""
    if not any(pinned for pinned, _ in shape.placements) or not shape.serves:
        return state, ledger
    rechecks = path.subset("recheck", (own.name for own in state.config.classes))
    parked: set[Lane] = set()
    suspected: set[Lane] = set()
    freed: set[Lane] = set()
    for lane in dict.fromkeys(entry.lane for entry in state.entries if entry.pinned):
        belief = path.choice(f"belief_{lane}", ("open", "suspected", "freed"))
        may_be_parked = belief == "suspected" or (belief == "open" and lane[0] in rechecks)
        if may_be_parked and path.flag(f"parked_{lane}"):
            parked.add(lane)
        if belief != "open":
            (freed if belief == "freed" else suspected).add(lane)
    return (
        evolve(state, parked=frozenset(parked), rechecks=rechecks),
        evolve(ledger, maybe_parked=frozenset(suspected), freed=frozenset(freed)),
    )


def _fleet(shape: Shape, path: Path, config: Config, waiting: int) -> Fleet:
    batches = Fleet.of(config).batch_tokens
    for worker in shape.passing_workers:
        is_there = path.flag(f"worker_{worker}")
        size = path.integer(f"batch_{worker}", 1) if is_there else 0
        batches = batches.set(worker, size) if is_there else batches.without(worker)
    places = range(waiting, path.choice("requests", range(waiting, shape.requests + 1)))
    running = (
        Running(f"r{at}", path.choice(f"r{at}_on", sorted(batches)), path.integer(f"r{at}_load"))
        for at in places
    )
    return Fleet(batches, tuple(running))


def _assume_at_rest(path: Path, state: State, ledger: QueueLedger) -> None:
    """A host has let out every head that can run, and queues nothing in a class that may not."""
    for head, *_ in ledger.heads().values():
        own = ledger.policy_class(head.policy_class)
        path.assume(not state.fleet.can_run(head, own) and 0 not in own.limits.values())


def _look(shape: Shape, path: Path, state: State) -> Look:
    """The last view shows what waits now, in order, among those that have been removed since."""
    gone: list[str] = []
    views, held = [], len(state.entries) + len(state.fleet.running)
    for own, credit in zip(state.config.classes, state.ring.credits, strict=True):
        entries = [entry for entry in state.entries if entry.policy_class == own.name]
        entries.sort(key=lambda entry: entry.rank)
        waiting = [Waiting(entry.request, entry.due_s, entry.pinned) for entry in entries]
        place = 0
        while held + len(gone) < shape.requests and path.flag(f"gone_{own.name}_{len(gone)}"):
            gone.append(name := f"r{held + len(gone)}")
            place = path.choice(f"{name}_place", range(place, len(waiting) + 1)) + 1
            pinned, _ = path.choice(f"{name}_placement", shape.placements)
            due_s = path.optional(f"{name}_due") if shape.deadlines else None
            waiting.insert(place - 1, Waiting(name, due_s, pinned))
        requests, raw, cached = (path.integer(f"seen_{own.name}_{at}") for at in range(3))
        credit = credit if entries else path.integer(f"seen_{own.name}_credit")
        views.append(ClassView(own.name, requests, raw, cached, credit, tuple(waiting)))
    view = View(path.integer("seen_requests"), path.integer("seen_tokens"), tuple(views))
    return Look(view, frozenset(gone))
