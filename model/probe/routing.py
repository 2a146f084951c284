"""How a router finds replicas for its requests.

Requests wait in one line. Searches run beside it, at most one for each request. An attempt draws
two candidates and takes the shorter queue that has room: from the cache if it can, else from a
round of probes. The replica goes to the head of the line, and nothing is reserved on it. After a
failed attempt the deadline and the sleep double, up to their limits. A replica that is late
may get a slow probe beside the searches, so that it is heard and holds up nobody.
"""

from collections.abc import Collection, Mapping, Sequence
from itertools import dropwhile, permutations

from schedref.model.immutable import evolve
from schedref.model.probe.messages import Config, Drew, Report, Request, RequestCancelled, Routed
from schedref.model.probe.rounds import Dismissed, Round
from schedref.model.probe.state import Entry, Refresh, Search, State, without_first

SEARCHES_MAX = 50


def _doubled(ms: int, times: int, limit_ms: int) -> int:
    while ms < limit_ms and times > 0:
        ms, times = 2 * ms, times - 1
    return min(ms, limit_ms)


class RoutingRules:
    def deadline_ms(self, config: Config, attempt: int) -> int:
        return _doubled(config.deadline_ms, attempt, config.longest_deadline_ms)

    def sleep_ms(self, config: Config, failed_attempt: int) -> int:
        if failed_attempt == 0:
            return 0
        return _doubled(config.backoff_ms, failed_attempt - 1, config.backoff_max_ms)

    def draws(self, state: State, attempt: int) -> list[tuple[str, ...]]:
        """Every pair. The model's own choice is the first, which moves on with each attempt."""
        pairs = list(permutations(sorted(state.members), min(2, len(state.members))))
        return pairs[attempt % len(pairs) :] + pairs[: attempt % len(pairs)]

    def has_room(self, state: State, replica: str, queue_length: int) -> bool:
        return replica in state.members and queue_length < state.replicas[replica].limit

    def best(self, state: State, lengths: Mapping[str, int]) -> str | None:
        """The shortest queue with room; on a tie, the earlier candidate."""
        roomy = [name for name, length in lengths.items() if self.has_room(state, name, length)]
        return min(roomy, key=lengths.__getitem__, default=None)

    def searches_wanted(self, state: State) -> int:
        return min(len(state.waiting), 2 * len(state.members), SEARCHES_MAX)

    def staff(self, state: State) -> State:
        missing = self.searches_wanted(state) - len(state.searches)
        return evolve(state, searches=state.searches + (Search(),) * missing)

    def enqueue(self, state: State, request: Request) -> State:
        """Retries go ahead of the requests that have not had a replica yet."""
        line = sorted((*state.waiting, request), key=lambda one: not one.is_retry)
        return self.staff(evolve(state, waiting=tuple(line)))

    def withdraw(self, state: State, request: Request) -> State:
        if request in state.waiting:
            state = evolve(state, waiting=without_first(state.waiting, request))
        else:
            state = state.without_served(request.request)
        return self.dismiss(state).with_notice(RequestCancelled(request.request))

    def dismiss(self, state: State) -> State:
        """Stops the search that drew last if it is one too many, and slow probes if none waits."""
        if not state.waiting:
            kept = (one for one in state.refreshes if not state.config.is_slow(one.deadline_ms))
            state = evolve(state, refreshes=tuple(kept))
            for round in state.slow_rounds():
                state = self.stop(state, round)
        if len(state.searches) <= len(state.waiting):
            return state
        number = state.searches[-1].round
        state = evolve(state, searches=state.searches[:-1])
        return state if number is None else self.stop(state, state.rounds[number])

    def stop(self, state: State, round: Round) -> State:
        """The order to stop races whatever else the round is doing at this instant."""
        if state.config.slow_deadline_ms is not None and not round.is_at_rest():
            state = evolve(state, has_raced=True)
        return state.with_round(round.on(Dismissed))

    def update(self, state: State, listed: frozenset[str]) -> State:
        new = sorted(listed - state.members)
        cache = state.cache.without(*(state.members - listed))
        state = self.recall(state, state.members - listed)
        state = evolve(state, listed=listed, members=listed, cache=cache)
        return self.staff(self.refresh(state, new, attempt=0))

    def refresh(self, state: State, replicas: Sequence[str], attempt: int) -> State:
        """Probes in the background those that are not being probed there already."""
        is_slow = state.config.is_slow
        planned = (one for one in state.refreshes if not is_slow(one.deadline_ms))
        busy = {name for refresh in planned for name in refresh.replicas}
        for round in state.rounds.values():
            if round.is_background and round.phase != "over" and not is_slow(round.deadline_ms):
                busy |= {probe.replica for probe in round.probes}
        names = tuple(name for name in replicas if name not in busy)
        if not names:
            return state
        refresh = Refresh(names, self.deadline_ms(state.config, attempt))
        return evolve(state, refreshes=(*state.refreshes, refresh))

    def probe_slowly(self, state: State, replica: str) -> State:
        """While requests wait, a late member gets one slow probe at a time."""
        slow = Refresh((replica,), state.config.longest_probe_ms)
        is_probed = slow in state.refreshes or any(
            round.probes[0].replica == replica for round in state.slow_rounds()
        )
        if is_probed or not state.waiting or replica not in state.members:
            return state
        return evolve(state, refreshes=(*state.refreshes, slow))

    def recall(self, state: State, lost: Collection[str]) -> State:
        """Requests that have yet to return with a lost replica wait again, as do the later ones.

        Whether a caller wakes before the loss is a race.
        """
        routed = (one for one in state.notices if isinstance(one, Routed))
        recalled = list(dropwhile(lambda one: one.replica not in lost, routed))
        if not recalled:
            return state
        line = (*state.served[-len(recalled) :], *state.waiting)
        state = evolve(
            state,
            waiting=tuple(sorted(line, key=lambda one: not one.is_retry)),
            notices=tuple(one for one in state.notices if one not in recalled),
            served=state.served[: -len(recalled)],
            has_raced=True,
        )
        return self.staff(state)

    def learn(self, state: State, report: Report) -> State:
        name, entry = report.replica, state.cache.get(report.replica)
        if report.news == "dead":
            return self.recall(self.evict(state, name), {name})
        if report.news == "unavailable":
            return self.recall(evolve(state, cache=state.cache.without(name)), {name})
        if report.news == "answer":
            return self.remember(state, name, report.queue_length)
        if report.news == "sent":
            return self.remember(state, name, entry.queue_length + 1 if entry else 1)
        return self.remember(state, name, max(0, entry.queue_length - 1)) if entry else state

    def evict(self, state: State, replica: str) -> State:
        return evolve(state, members=state.members - {replica}, cache=state.cache.without(replica))

    def remember(self, state: State, replica: str, queue_length: int) -> State:
        if state.config.cache_ms is None or replica not in state.members:
            return state
        entry = Entry(queue_length, state.config.cache_ms)
        return evolve(state, cache=state.cache.set(replica, entry))

    def attempt(self, state: State, drew: Drew) -> State:
        search = Search(drew.attempt, candidates=drew.replicas)
        others = without_first(state.searches, Search(drew.attempt))
        state = evolve(state, searches=(*others, search))
        known = {
            name: state.cache[name].queue_length
            for name in drew.replicas
            if name in state.cache and self.has_room(state, name, state.cache[name].queue_length)
        }
        if not known:
            return state
        unknown = [name for name in drew.replicas if name not in known]
        state = self.refresh(state, unknown, drew.attempt)
        return self.conclude(state, search, self.best(state, known))

    def conclude(self, state: State, search: Search, replica: str | None) -> State:
        if replica is None or not state.waiting:
            sleep_ms = self.sleep_ms(state.config, search.attempt)
            return state.with_search(search, Search(search.attempt + 1, sleep_ms))
        state = self.serve(state, replica)
        if len(state.searches) > self.searches_wanted(state):
            return self.dismiss(state.with_search(search))
        return state.with_search(search, Search())

    def serve(self, state: State, replica: str) -> State:
        request = self.next_in_line(state)
        waiting, served = without_first(state.waiting, request), (*state.served, request)
        return evolve(state, waiting=waiting, served=served).with_notice(
            Routed(request.request, replica)
        )

    def next_in_line(self, state: State) -> Request:
        return state.waiting[0]
