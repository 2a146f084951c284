"""A balancer that keeps every promise: the least load for its weight, and ties in turn."""

from collections import Counter
from collections.abc import Mapping

from schedref.model.balancer import messages as say
from schedref.model.balancer.messages import TURNS, Command, Config, Reply
from schedref.model.immutable import evolve, frozen
from schedref.model.machine import Machine
from schedref.model.values import EMPTY, Map


@frozen
class State:
    config: Config
    # Whoever was picked last stands at the end.
    members: tuple[str, ...]
    # The member of each request.
    flights: Map[str, str] = EMPTY
    dead: frozenset[str] = frozenset()


class Balancer(Machine[Config, State, Command, Reply]):
    def start(self, config: Config) -> State:
        return State(config, tuple(dict.fromkeys(config.members)))

    def step(self, state: State, command: Command) -> tuple[State, Reply]:
        can_pick = not state.dead.issuperset(state.members)
        match command:
            case say.Members() if command.names:
                state = self.update(state, tuple(dict.fromkeys(command.names)))
            case say.Send() if can_pick and command.request not in state.flights:
                state, member = self.pick(state, self.loads(state))
                if member is not None:
                    state = evolve(state, flights=state.flights.set(command.request, member))
                return state, Reply(member)
            case say.End():
                state = self.end(state, command.request)
            case say.MarkDead() if command.member in state.members:
                state = evolve(state, dead=state.dead | {command.member})
            case say.MarkAlive() if command.member in state.members:
                state = evolve(state, dead=state.dead - {command.member})
            case say.Load() if command.member in state.members:
                return state, Reply(load=self.loads(state)[command.member])
            case say.Burst() if can_pick and not state.flights:
                return self.burst(state, command)
        return state, Reply()

    def update(self, state: State, names: tuple[str, ...]) -> State:
        return evolve(state, members=names)

    def end(self, state: State, request: str) -> State:
        return evolve(state, flights=state.flights.without(request))

    def loads(self, state: State) -> Counter[str]:
        return Counter(state.flights.values())

    def is_usable(self, state: State, member: str, load: int) -> bool:
        return member not in state.dead and load < state.config.limit

    def pick(self, state: State, loads: Counter[str]) -> tuple[State, str | None]:
        usable = [each for each in state.members if self.is_usable(state, each, loads[each])]
        if not usable:
            return state, None
        member = self.choose(state, {each: loads[each] for each in usable})
        others = (each for each in state.members if each != member)
        return evolve(state, members=(*others, member)), member

    def choose(self, state: State, loads: Mapping[str, int]) -> str:
        best, *others = loads
        for other in others:
            if loads[other] * self.weight(state, best) < loads[best] * self.weight(state, other):
                best = other
        return best

    def weight(self, state: State, member: str) -> int:
        return state.config.weights.get(member, 1)

    def burst(self, state: State, burst: say.Burst) -> tuple[State, Reply]:
        picks = Counter({member: 0 for member in state.members if member not in state.dead})
        for _ in range(burst.requests):
            state, member = self.pick(state, Counter() if burst.one_at_a_time else picks)
            if member is None:
                break
            picks[member] += 1
            if not burst.is_measured and min(picks.values()) >= TURNS:
                break
        return state, Reply(picks=Map(picks))
