"""A queue that keeps every promise: flows take turns, and within one the best item goes first.

A turn lasts until the flow has been served its weight times the quantum, in cost.
"""

from collections import Counter
from itertools import count

from schedref.model.immutable import evolve, frozen
from schedref.model.machine import Machine
from schedref.model.values import Map
from schedref.model.workqueue import messages as say
from schedref.model.workqueue.messages import Command, Config, Flood, Push, Reply

QUANTUM = say.FLOOD_COST * say.COSTLY_FACTOR
NEXT_FLOW = {"a": "b", "b": "c", "c": "a"}


@frozen
class State:
    config: Config
    # Oldest first. An item whose deadline has passed stays until a pop finds nothing.
    items: tuple[Push, ...] = ()
    turn: str = "a"
    used: int = 0


class WorkQueue(Machine[Config, State, Command, Reply]):
    def start(self, config: Config) -> State:
        return State(config)

    def step(self, state: State, command: Command) -> tuple[State, Reply]:
        match command:
            case Push() if all(each.item != command.item for each in state.items):
                if self.is_full(state):
                    return state, Reply(refused=True)
                state = evolve(state, items=(*state.items, command))
            case say.Pop():
                return self.pop(state)
            case say.Peek():
                return state, Reply(self.peek(state))
            case say.Remove():
                state = self.remove(state, command.item)
            case say.Size():
                return state, Reply(size=self.size(state))
            case say.Wait():
                state = evolve(state, items=tuple(each.later(command.ms) for each in state.items))
            case Flood() if not state.items:
                return self.flood(state, command)
        return state, Reply()

    def waiting(self, state: State) -> list[Push]:
        return [each for each in state.items if each.is_live]

    def size(self, state: State) -> int:
        return len(self.waiting(state))

    def is_full(self, state: State) -> bool:
        return self.size(state) >= state.config.capacity

    def remove(self, state: State, item: str) -> State:
        kept = (each for each in state.items if each.item != item or not each.is_live)
        return evolve(state, items=tuple(kept))

    def peek(self, state: State) -> str | None:
        return self.pop(state)[1].item

    def pop(self, state: State) -> tuple[State, Reply]:
        if not (waiting := self.waiting(state)):
            return evolve(state, items=()), Reply()
        flow = self.flow_to_serve(state, waiting)
        best = self.best([each for each in waiting if each.flow == flow])
        used = self.charge(best) + (state.used if flow == state.turn else 0)
        items = tuple(each for each in state.items if each is not best)
        if used < self.allowance(state, flow):
            return State(state.config, items, flow, used), Reply(best.item)
        return State(state.config, items, NEXT_FLOW[flow]), Reply(best.item)

    def flow_to_serve(self, state: State, waiting: list[Push]) -> str:
        flow = state.turn
        while all(each.flow != flow for each in waiting):
            flow = NEXT_FLOW[flow]
        return flow

    def best(self, items: list[Push]) -> Push:
        return max(items, key=lambda each: each.priority)

    def charge(self, item: Push) -> int:
        return item.cost

    def allowance(self, state: State, flow: str) -> int:
        return QUANTUM * state.config.weights.get(flow, 1)

    def flood(self, state: State, flood: Flood) -> tuple[State, Reply]:
        flows, numbers = flood.flows, count(1)
        if not 0 < sum(each.backlog for each in flows.values()) <= state.config.capacity:
            return state, Reply()

        def filler(of: say.Stream) -> Push:
            return Push(f"{of.flow}{next(numbers)}", of.flow, of.priority, of.cost)

        items = tuple(filler(each) for each in flows.values() for _ in range(each.backlog))
        state, served = evolve(state, items=items), Counter(dict.fromkeys(flows, 0))
        for number in range(flood.pops + len(items)):
            state, reply = self.pop(state)
            if reply.item is None:
                return state, Reply(is_cut_short=True)
            if number < flood.pops:
                served[reply.item[0]] += number >= flood.pops // 4
                state = evolve(state, items=(*state.items, filler(flows[reply.item[0]])))
        return state, Reply(served=Map(served))
