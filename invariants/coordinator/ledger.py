"""What an observer knows about a coordinator.

An implementation may act at once or wait for its tick, so most laws come due after a tick.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import Self

from schedref.invariants.coordinator.placements import Packings
from schedref.model.coordinator import messages as say
from schedref.model.coordinator.machine import World
from schedref.model.coordinator.messages import Command, Config, Reply
from schedref.model.immutable import evolve, frozen
from schedref.model.values import EMPTY, UNIT, Map

# A countdown stops here. At 0, the very instant of expiry, a request may be either live or gone.
PAST = -1


@frozen
class UnsureCall:
    """A call whose effect is unknown, until the job is heard from again or would have expired."""

    left_ms: int
    bad_amount: bool = False


@frozen
class CoordinatorLedger:
    features: frozenset[str]
    world: World
    # Accepted requests. `expire_after_ms` counts down.
    requests: Map[str, say.Request] = EMPTY
    unsure: Map[str, UnsureCall] = EMPTY
    # Requests refused since the last tick. They should have left nothing behind.
    refusals: Map[str, UnsureCall] = EMPTY
    expired: frozenset[str] = frozenset()
    # A bad amount may have been in force since the last tick, so grants may still show its harm.
    tainted: bool = False
    demand: tuple[say.Bundle, ...] = ()
    held: Map[tuple[str, str | None], Map[str, int]] = EMPTY
    # The last command was a tick that nothing stood in the way of.
    ticked: bool = False
    # Since that tick there have been only reads and refusals.
    steady: bool = False
    # The last reply left out an amount that is not a finite number.
    garbled: bool = False

    @classmethod
    def open(cls, config: Config, features: frozenset[str]) -> Self:
        return cls(features, World(config.nodes))

    def record(self, command: Command, reply: Reply) -> Self:
        if self.world.lag_ms and isinstance(command, say.Call):
            return self._after_slow_call(command, reply)
        demand, held = self.demand if reply.sent is None else reply.sent, reply.holdings
        seen = evolve(
            self, demand=demand, held=held, garbled=reply.garbled, ticked=False, steady=False
        )
        match command:
            case say.Request() if self.is_refusal(command, reply):
                refusals = self.refusals.set(command.job, _unsure_call(command))
                return evolve(seen, refusals=refusals, steady=self.steady)
            case say.Request() if reply.error is None and command.is_well_formed:
                settled = seen._forget(command.job)
                return evolve(settled, requests=self.requests.set(command.job, command))
            case say.Request():
                return seen._mark_unsure(command.job, _unsure_call(command))
            case say.Cancel(job) if reply.error is None:
                return seen._forget(job)
            case say.Cancel(job):
                return seen._mark_unsure(job, UnsureCall(PAST))
            case say.Tick() | say.Read(fresh=True):
                return seen._after_tick() if self._tick_ran(reply) else seen
            case say.Read():
                return evolve(seen, steady=self.steady)
            case say.Wait(ms):
                return seen._after_wait(ms)
        return evolve(seen, world=self.world.after(command))

    def _after_slow_call(self, command: say.Call, reply: Reply) -> Self:
        """What expires during the call may be live or gone, and its own deadline is unsure."""
        during = self._after_wait(self.world.lag_ms, is_within_a_call=True)
        after = evolve(during, world=self.world.after(say.Lag(0))).record(command, reply)
        if isinstance(command, say.Request) and after.requests.get(command.job) is command:
            return after._mark_unsure(command.job, _unsure_call(command))
        return after

    def may_refuse(self, request: say.Request) -> bool:
        standing = self.requests.get(request.job)
        return not request.is_well_formed or bool(standing and standing.terms != request.terms)

    def is_refusal(self, request: say.Request, reply: Reply) -> bool:
        """An error that only the request itself can explain."""
        undisturbed = not (self.world.is_troubled or self.unsure or self.refusals)
        return reply.error is not None and undisturbed and self.may_refuse(request)

    def _forget(self, job: str) -> Self:
        return evolve(
            self,
            requests=self.requests.without(job),
            unsure=self.unsure.without(job),
            refusals=self.refusals.without(job),
            expired=self.expired - {job},
        )

    def _mark_unsure(self, job: str, call: UnsureCall) -> Self:
        possible = [call, self.unsure.get(job, call), self.refusals.get(job, call)]
        if job in self.requests:
            possible.append(_unsure_call(self.requests[job]))
        merged = UnsureCall(max(d.left_ms for d in possible), any(d.bad_amount for d in possible))
        tainted = self.tainted or merged.bad_amount
        return evolve(self._forget(job), unsure=self.unsure.set(job, merged), tainted=tainted)

    def _after_wait(self, ms: int, *, is_within_a_call: bool = False) -> Self:
        def left(before_ms: int) -> int:
            return max(min(before_ms, 0) if is_within_a_call else PAST, before_ms - ms)

        def aged(unsure: Map[str, UnsureCall]) -> Map[str, UnsureCall]:
            return Map({j: evolve(d, left_ms=left(d.left_ms)) for j, d in unsure.items()})

        requests = {
            job: evolve(request, expire_after_ms=left(request.expire_after_ms))
            for job, request in self.requests.items()
        }
        return evolve(
            self, requests=Map(requests), unsure=aged(self.unsure), refusals=aged(self.refusals)
        )

    def _tick_ran(self, reply: Reply) -> bool:
        """Behind a bad request, a tick that sends nothing may have been cut short by it."""
        healthy = reply.ticking and reply.error is None and not self.world.is_troubled
        return healthy and (reply.sent is not None or not (self.unsure or self.refusals))

    def _after_tick(self) -> Self:
        after = self
        for job, refusal in self.refusals.items():
            # Had it been kept and since expired, this tick would not show it.
            if refusal.left_ms <= 0 or not self.demand_adds_up:
                after = after._mark_unsure(job, refusal)
        for job, request in self.requests.items():
            if request.expire_after_ms == 0:
                after = after._mark_unsure(job, UnsureCall(0))
        lapsed = [job for job, each in after.requests.items() if each.expire_after_ms == PAST]
        lapsed += [job for job, call in after.unsure.items() if call.left_ms == PAST]
        unsure = after.unsure.without(*lapsed)
        return evolve(
            after,
            requests=after.requests.without(*lapsed),
            unsure=unsure,
            refusals=EMPTY,
            expired=after.expired.union(lapsed),
            tainted=any(call.bad_amount for call in unsure.values()),
            ticked=True,
            steady=True,
        )

    @property
    def due_demand(self) -> list[say.Bundle]:
        live = (request for request in self.requests.values() if request.expire_after_ms > 0)
        return [bundle for request in live for bundle in request.demand]

    @property
    def demand_adds_up(self) -> bool:
        return _volume(self.demand) == _volume(self.due_demand)

    @cached_property
    def has_fractions(self) -> bool:
        bundles = (bundle for request in self.requests.values() for bundle in request.bundles)
        return any(amount % UNIT for bundle in bundles for amount in bundle.resources.values())

    @cached_property
    def is_due(self) -> bool:
        """Whether grants and demand must now answer exactly to the standing requests."""
        rounded = "fractions" not in self.features and self.has_fractions
        return self.ticked and not self.unsure and not rounded

    @property
    def has_bad_amount(self) -> bool:
        return any(call.bad_amount for call in self.unsure.values())

    def shared_by(self, request: say.Request) -> frozenset[str]:
        """A target that cannot share by resource shares everything, or nothing."""
        if "share-by-resource" in self.features or not request.shares:
            return request.shares
        return frozenset(name for node in self.world.nodes for name in node.resources)

    def held_by(self, *jobs: str) -> Map[str, int]:
        return say.total(amounts for (job, _), amounts in self.held.items() if job in jobs)

    @property
    def alive(self) -> tuple[say.Node, ...]:
        return self.world.alive

    @cached_property
    def packings(self) -> Packings:
        requests = sorted(self.requests.values(), key=lambda r: (-r.priority.rank, r.job))
        shared = {request.job: self.shared_by(request) for request in requests}
        return Packings(requests, shared, self.alive, self.held)


def _unsure_call(request: say.Request) -> UnsureCall:
    return UnsureCall(request.expire_after_ms, any(each.has_bad_amount for each in request.bundles))


def _volume(demand: Iterable[say.Bundle]) -> Map[str, int]:
    return say.total(
        {name: amount * bundle.count for name, amount in bundle.resources.items()}
        for bundle in demand
    )
