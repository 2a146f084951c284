"""Routers that choose otherwise than the model, yet keep every `must`."""

from collections.abc import Mapping

from schedref.conformance.component import Variant
from schedref.model.immutable import evolve
from schedref.model.probe import messages as say
from schedref.model.probe.machine import ProbeRouter
from schedref.model.probe.messages import Config
from schedref.model.probe.rounds import Round
from schedref.model.probe.state import State


class ProbesEveryone(ProbeRouter):
    def draws(self, state: State, attempt: int) -> list[tuple[str, ...]]:
        return [tuple(sorted(state.members, reverse=True))]

    def best(self, state: State, lengths: Mapping[str, int]) -> str | None:
        return super().best(state, dict(reversed(list(lengths.items()))))


class OneSteadySearch(ProbeRouter):
    def searches_wanted(self, state: State) -> int:
        return min(1, super().searches_wanted(state))

    def deadline_ms(self, config: Config, attempt: int) -> int:
        return config.longest_deadline_ms

    def sleep_ms(self, config: Config, failed_attempt: int) -> int:
        return config.backoff_max_ms


class AppliesOnArrival(ProbeRouter):
    def end_probe(self, state: State, round: Round, move: say.ProbeEnded) -> State:
        if round.probe(move.replica).phase == "running":
            alone = evolve(round, probes=(evolve(round.probe(move.replica), phase="answered"),))
            state = super().apply_results(state, alone)
        return super().end_probe(state, round, move)

    def apply_results(self, state: State, round: Round) -> State:
        return state


class ForgetsTheLate(ProbeRouter):
    def cancel_probe(self, state: State, round: Round, replica: str) -> State:
        return self.learn(
            super().cancel_probe(state, round, replica), say.Report(replica, "unavailable")
        )


VARIANTS = (
    Variant(
        "probes-everyone", "Draws every replica, and breaks ties the other way.", ProbesEveryone
    ),
    Variant(
        "one-steady-search",
        "Runs one search, always with the longest deadline and sleep.",
        OneSteadySearch,
    ),
    Variant("applies-on-arrival", "Applies each result as it arrives.", AppliesOnArrival),
    Variant("forgets-the-late", "Drops the cache entry of a replica that is late.", ForgetsTheLate),
)
