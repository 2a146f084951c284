"""The router as a machine: `moves` says what may happen next, and `happen` what follows from it.

Within an instant, the moves that are open may come in any order. Time passes only when none is.
"""

from collections.abc import Iterable, Iterator
from itertools import count, islice

from schedref.model.immutable import evolve
from schedref.model.machine import NO_OPINION, Machine, NoOpinion
from schedref.model.picks import Picks
from schedref.model.probe import messages as say
from schedref.model.probe.messages import HAPPENINGS_MAX, Command, Config, Happening, Reply
from schedref.model.probe.rounds import Probe, Round, RoundRules
from schedref.model.probe.routing import RoutingRules
from schedref.model.probe.state import Refresh, Replica, State, without_first
from schedref.model.values import Map


class ProbeRouter(RoundRules, RoutingRules, Machine[Config, State, Command, Reply]):
    def start(self, config: Config) -> State:
        return State(config)

    def step(self, state: State, command: Command) -> tuple[State, Reply]:
        return self.play(state, command, Picks())

    def outcomes(self, state: State, command: Command) -> Iterable[tuple[State, Reply]]:
        """One outcome for every way of drawing candidates, with moves in the model's own order."""
        picks = Picks()
        yield self.play(state, command, picks)
        while picks.advance():
            yield self.play(state, command, picks)

    def play(self, state: State, command: Command, picks: Picks) -> tuple[State, Reply]:
        state = self.obey(state, command)
        wait_ms = command.ms if isinstance(command, say.Wait) else 0
        seen: list[Happening] = []
        while wait_ms:
            state = self.run(state, picks, seen)
            if len(seen) >= HAPPENINGS_MAX:
                break
            due_ms = state.due_ms()
            ms = wait_ms if due_ms is None else min(wait_ms, due_ms)
            seen.append(say.TimePassed(ms))
            state, wait_ms = self.happen(state, seen[-1]), wait_ms - ms
        state = self.run(state, picks, seen, command.turns)
        state, reply = self.reply(state, tuple(seen))
        return state, evolve(reply, invalid=True) if self.is_invalid(command) else reply

    def run(
        self, state: State, picks: Picks, seen: list[Happening], turns: int | None = None
    ) -> State:
        """Makes moves until none is open. A turn of the loop is taken to be one move."""
        for _ in islice(count(), turns):
            if (move := next(self.moves(state), None)) is None:
                break
            if isinstance(move, say.Drew):
                move = say.Drew(picks.among(self.draws(state, move.attempt)), move.attempt)
            seen.append(move)
            state = self.happen(state, move)
        return state

    def is_invalid(self, command: Command) -> bool:
        return isinstance(command, say.BadInput)

    def follow(
        self, state: State, command: Command, observed: Reply
    ) -> tuple[State, Reply | NoOpinion]:
        """Takes the moves that were observed, if each was open.

        How far a loop gets in a turn is each implementation's own affair. So once a command has
        raced another, the model has no opinion for the rest of the case, and only the laws judge.
        The same goes for when it reads a clock that creeps, or tries nearby replicas first.
        """
        is_beyond_it = state.config.clock_creeps or state.config.locality == "first"
        if state.has_raced or is_beyond_it or command.turns is not None:
            return evolve(state, has_raced=True), NO_OPINION
        after = self.obey(state, command)
        wait_ms = command.ms if isinstance(command, say.Wait) else 0
        for move in observed.happenings:
            if not self.allows(after, move):
                return self.step(state, command)
            wait_ms -= move.ms if isinstance(move, say.TimePassed) else 0
            after = self.happen(after, move)
            if after.has_raced:
                return after, observed
        is_cut_short = wait_ms > 0 and len(observed.happenings) >= HAPPENINGS_MAX
        if any(self.moves(after)) or (wait_ms and not is_cut_short):
            return self.step(state, command)
        return self.reply(after, observed.happenings)

    def agrees(self, expected: Reply, observed: Reply) -> bool:
        return evolve(expected, tasks=observed.tasks, invalid=observed.invalid) == observed

    def allows(self, state: State, move: Happening) -> bool:
        if isinstance(move, say.TimePassed):
            due_ms = state.due_ms()
            return not any(self.moves(state)) and (due_ms is None or move.ms <= due_ms)
        if isinstance(move, say.RoundStarted) and move.round not in state.rounds:
            move = evolve(move, round=self.free_number(state))
        return move in self.moves(state)

    def reply(self, state: State, happenings: tuple[Happening, ...]) -> tuple[State, Reply]:
        rounds = [one for one in state.rounds.values() if one.is_background and one.phase != "over"]
        reply = Reply(
            happenings,
            state.members,
            Map((name, entry.queue_length) for name, entry in state.cache.items()),
            len(state.searches) + len(state.refreshes) + len(rounds),
            state.unretrieved,
        )
        return evolve(state, unretrieved=()), reply

    def obey(self, state: State, command: Command) -> State:
        match command:
            case say.Join(replica=name):
                limit = state.replicas[name].limit if name in state.replicas else command.limit
                replicas = state.replicas.set(name, Replica(limit, command.behaviour))
                return self.update(evolve(state, replicas=replicas), state.listed | {name})
            case say.Leave():
                return self.update(state, state.listed - {command.replica})
            case say.Become(replica=name) if name in state.replicas:
                replica = Replica(state.replicas[name].limit, command.behaviour)
                return evolve(state, replicas=state.replicas.set(name, replica))
            case say.Report():
                return self.learn(state, command)
            case say.Request():
                taken = (getattr(one, "request", None) for one in (*state.waiting, *state.notices))
                return state if command.request in taken else self.enqueue(state, command)
            case say.Cancel():
                for request in (*state.waiting, *state.served):
                    if request.request == command.request:
                        return self.withdraw(state, request)
        return state

    def moves(self, state: State) -> Iterator[Happening]:
        yield from state.notices
        for number in sorted(state.rounds):
            yield from self.round_moves(state.rounds[number])
        for refresh in state.refreshes:
            yield say.RoundStarted(self.free_number(state), refresh.replicas, refresh.deadline_ms)
        for search in state.searches:
            if search.candidates and search.round is None:
                deadline_ms = self.deadline_ms(state.config, search.attempt)
                yield say.RoundStarted(self.free_number(state), search.candidates, deadline_ms)
        for search in state.searches:
            if not search.candidates and search.sleep_ms == 0 and state.members:
                for pair in self.draws(state, search.attempt):
                    yield say.Drew(pair, search.attempt)

    def free_number(self, state: State) -> int:
        return next(number for number in count(1) if number not in state.rounds)

    def happen(self, state: State, move: Happening) -> State:
        match move:
            case say.TimePassed():
                return state.after(move.ms)
            case say.Drew():
                return self.attempt(state, move)
            case say.RoundStarted():
                return self.start_round(state, move)
            case say.ProbeSent():
                behaviour = state.replicas[move.replica].behaviour
                sent = {"behaviour": behaviour, "left_ms": behaviour.answer_ms}
                round = state.rounds[move.round]
                return state.with_round(round.on_probe(say.ProbeSent, move.replica, **sent))
            case say.ProbeEnded():
                return self.end_probe(state, state.rounds[move.round], move)
            case say.ProbeCancelled():
                return self.cancel_probe(state, state.rounds[move.round], move.replica)
            case say.StragglerLogged():
                return state.with_round(state.rounds[move.round].on_probe(type(move), move.replica))
            case say.RoundCancelled():
                return self.cancel_round(state, state.rounds[move.round])
            case say.RoundEnded():
                return self.end_round(state, state.rounds[move.round])
            case say.Routed():
                return state.without_served(move.request)
        return evolve(state, notices=without_first(state.notices, move))

    def start_round(self, state: State, move: say.RoundStarted) -> State:
        probes = tuple(Probe(name) for name in move.replicas)
        round = Round(move.round, move.deadline_ms, move.deadline_ms, probes, is_background=False)
        for search in state.searches:
            planned = search.candidates, self.deadline_ms(state.config, search.attempt)
            if search.round is None and planned == (move.replicas, move.deadline_ms):
                return state.with_search(search, evolve(search, round=move.round)).with_round(round)
        refreshes = without_first(state.refreshes, Refresh(move.replicas, move.deadline_ms))
        return evolve(state, refreshes=refreshes).with_round(evolve(round, is_background=True))

    def cancel_probe(self, state: State, round: Round, replica: str) -> State:
        cleanup_ms = round.probe(replica).behaviour.cleanup_ms
        round = round.on_probe(say.ProbeCancelled, replica, left_ms=cleanup_ms)
        if round.phase != "probing":
            return state.with_round(round)
        left_ms = self.drain_ms(round, state.config.longest_deadline_ms)
        return self.begin_drain(state, round.on(say.ProbeCancelled, left_ms=left_ms))

    def begin_drain(self, state: State, round: Round) -> State:
        return self.apply_results(state, round).with_round(evolve(round, is_applied=True))

    def apply_results(self, state: State, round: Round) -> State:
        for probe in self.results(round):
            result = probe.behaviour.result
            if result != "error" and result != "interrupted":
                report = say.Report(probe.replica, result, probe.behaviour.queue_length)
                state = self.learn(state, report)
        return state

    def end_probe(self, state: State, round: Round, move: say.ProbeEnded) -> State:
        state = state.with_round(round.on_probe(say.ProbeEnded, move.replica, left_ms=None))
        return self.cleanup_failed(state, move) if move.outcome == "cleanup_error" else state

    def cleanup_failed(self, state: State, move: say.ProbeEnded) -> State:
        return state.with_notice(say.ErrorLogged(move.round, move.replica))

    def cancel_round(self, state: State, round: Round) -> State:
        return state.with_round(round.on(say.RoundCancelled, left_ms=None))

    def end_round(self, state: State, round: Round) -> State:
        state = state.with_round(round.on(say.RoundEnded, left_ms=None))
        if round.phase == "cancelled":
            return state
        if not round.is_applied:
            state = self.apply_results(state, round)
        lengths = {
            probe.replica: probe.behaviour.queue_length
            for probe in self.results(round)
            if probe.behaviour.result == "answer"
        }
        if round.is_background and state.config.is_slow(round.deadline_ms):
            replica = self.best(state, lengths)
            return self.dismiss(self.serve(state, replica)) if replica and state.waiting else state
        if state.config.is_slow(state.config.longest_probe_ms):
            for late in round.having("cleaning", "straggling", "stopped"):
                state = self.probe_slowly(state, late.replica)
        for search in state.searches:
            if search.round == round.number:
                return self.conclude(state, search, self.best(state, lengths))
        return state
