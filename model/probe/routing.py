"""How a router finds replicas for its requests.

Requests wait in one line. Searches run beside it, at most one for each request. An attempt draws
two candidates and takes the shorter queue that has room: from the cache if it can, else from a
round of probes. The replica goes to the head of the line, and nothing is reserved on it. After a
failed attempt the deadline and the sleep double, up to their limits.
"""

from collections.abc import Mapping, Sequence
from itertools import permutations

from schedref.model.immutable import evolve
from schedref.model.probe.messages import Config, Drew, Report, Request, RequestCancelled, Routed
from schedref.model.probe.rounds import Dismissed
from schedref.model.probe.state import Entry, Refresh, Search, State, without_first

SEARCHES_MAX = 50
# Enough to take any setting past any limit.
DOUBLINGS_MAX = 27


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
        state = evolve(state, waiting=without_first(state.waiting, request))
        return self.dismiss(state).with_notice(RequestCancelled(request.request))

    def dismiss(self, state: State) -> State:
        """With more searches than requests, the one that drew last is told to stop."""
        if len(state.searches) <= len(state.waiting):
            return state
        number = state.searches[-1].round
        state = evolve(state, searches=state.searches[:-1])
        if number is None:
            return state
        return state.with_round(state.rounds[number].on(Dismissed))

    def update(self, state: State, listed: frozenset[str]) -> State:
        new = sorted(listed - state.members)
        cache = state.cache.without(*(state.members - listed))
        state = evolve(state, listed=listed, members=listed, cache=cache)
        return self.staff(self.refresh(state, new, attempt=0))

    def refresh(self, state: State, replicas: Sequence[str], attempt: int) -> State:
        """Probes in the background those that are not being probed there already."""
        busy = {name for refresh in state.refreshes for name in refresh.replicas}
        for round in state.rounds.values():
            if round.is_background and round.phase != "over":
                busy |= {probe.replica for probe in round.probes}
        names = tuple(name for name in replicas if name not in busy)
        if not names:
            return state
        refresh = Refresh(names, self.deadline_ms(state.config, attempt))
        return evolve(state, refreshes=(*state.refreshes, refresh))

    def learn(self, state: State, report: Report) -> State:
        name, entry = report.replica, state.cache.get(report.replica)
        if report.news == "dead":
            return self.evict(state, name)
        if report.news == "unavailable":
            return evolve(state, cache=state.cache.without(name))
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
        request = self.next_in_line(state)
        state = evolve(state, waiting=without_first(state.waiting, request))
        state = state.with_notice(Routed(request.request, replica))
        if len(state.searches) > self.searches_wanted(state):
            return state.with_search(search)
        return state.with_search(search, Search())

    def next_in_line(self, state: State) -> Request:
        return state.waiting[0]
