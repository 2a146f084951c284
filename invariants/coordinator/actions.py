"""The commands that a coordinator may get next."""

from schedref.invariants.actions import Actions, action
from schedref.invariants.bounds import Bounds, Like, OneOf
from schedref.invariants.coordinator.ledger import CoordinatorLedger
from schedref.model.coordinator import messages as say
from schedref.model.coordinator.messages import Command, Priority, Request
from schedref.model.immutable import evolve


def requests_in(bounds: Bounds) -> dict[str, OneOf]:
    """What each job may ask for."""
    likes = [like for like in bounds.values if like.kind is Request]
    jobs = dict.fromkeys(like.fields["job"] for like in likes)
    return {job: OneOf(*(one for one in likes if one.fields["job"] == job)) for job in jobs}


def asks(job: str, **fields: object) -> Like:
    return Like(Request, job=job, **fields)


class CoordinatorActions(Actions[CoordinatorLedger]):
    """The bounds have a `Request` for each job, and their `Bundle`s are the malformed ones."""

    counted = "refusals since the last tick"

    @action(weight=2, always=True)
    def tick(self) -> Command:
        return say.Tick()

    @action(weight=6, always=True)
    def request(self) -> Command:
        request = self.fill(Request)
        self.draw.assume(not self.ledger.may_refuse(request))
        return request

    @action(weight=4, topic="revisions", always=True)
    def revise(self) -> Command:
        """Other bundles, on the terms that stand."""
        new = self.fill(Request)
        standing = self.ledger.requests.get(new.job, new)
        return evolve(standing, bundles=new.bundles, expire_after_ms=new.expire_after_ms)

    @action(weight=2, topic="revisions")
    def renew(self) -> Command:
        job = self.draw.choice("job", sorted(self.ledger.requests))
        return evolve(self.ledger.requests[job], expire_after_ms=self.fill(Request).expire_after_ms)

    @action(weight=2)
    def cancel(self) -> Command:
        return self.fill(say.Cancel, job=OneOf(*requests_in(self.bounds)))

    @action(topic="reads")
    def read(self) -> Command:
        return self.fill(say.Read, job=OneOf(*requests_in(self.bounds)))

    @action(weight=3, topic="time")
    def wait(self) -> Command:
        return self.fill(say.Wait)

    @action(topic="slow calls")
    def lag(self) -> Command:
        self.draw.assume(bool(self.ledger.requests) and not self.ledger.world.lag_ms)
        return self.fill(say.Lag)

    @action(topic="joins")
    def node_joins(self) -> Command:
        return self.fill(say.NodeJoins)

    @action(weight=2, topic="deaths")
    def node_dies(self) -> Command:
        alive = [node.id for node in self.ledger.alive]
        death = self.fill(say.NodeDies, id=OneOf(*alive))
        self.draw.assume(death.id in alive)
        return death

    @action(weight=2, topic="sends")
    def sends_fail_or_recover(self) -> Command:
        return say.SendsRecover() if self.ledger.world.sends_fail else self.fill(say.SendsFail)

    @action(topic="listings")
    def listings_fail_or_recover(self) -> Command:
        return self.fill(say.Listings, fail=not self.ledger.world.listings_fail)

    @action(weight=2, topic="bad bundles")
    def bad_bundle(self) -> Command:
        request = self._to_be_refused()
        return evolve(request, bundles=(self.fill(say.Bundle), *request.bundles))

    @action(topic="bad calls")
    def bad_call(self) -> Command:
        self.draw.assume(self.has("bad-input"))
        return evolve(self._to_be_refused(), flaw=self.draw.choice("flaw", say.CallFlaw))

    @action(topic="bad calls")
    def change_terms(self) -> Command:
        request = self._to_be_refused()
        self.draw.assume(request.job in self.ledger.requests)
        if self.ledger.may_refuse(request):
            return request
        is_low = request.priority is Priority.LOW
        return evolve(request, priority=Priority.HIGH if is_low else Priority.LOW)

    def _to_be_refused(self) -> Request:
        self.draw.assume(self.has_room(len(self.ledger.refusals)))
        return self.fill(Request)
