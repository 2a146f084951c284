"""Keeps the latest file in force, and chooses a profile for a model and a class for a request."""

from collections.abc import Iterable, Sequence

from schedref.model.immutable import evolve, frozen
from schedref.model.machine import NO_OPINION, Machine, NoOpinion
from schedref.model.policy import messages as say
from schedref.model.policy.grammar import Entry, ParsedFile, Profile, pasted_lines, read
from schedref.model.policy.messages import Command, Config, Reply
from schedref.model.policy.syntax import Trait

NO_FILE = ParsedFile()


@frozen
class State:
    config: Config
    file: ParsedFile = NO_FILE


class Policy(Machine[Config, State, Command, Reply]):
    def start(self, config: Config) -> State:
        return State(config)

    def step(self, state: State, command: Command) -> tuple[State, Reply]:
        if isinstance(command, say.Load):
            return self.load(state, command)
        profile = self.profile(state, command.model)
        if isinstance(command, say.Describe):
            return state, say.Classes(self.classes(profile))
        return state, say.Chosen(self.choose(profile, command))

    def load(self, state: State, load: say.Load) -> tuple[State, Reply]:
        file = self.read(load)
        if file.errors:
            return State(state.config), say.Refused(self.blame(file, load))
        return State(state.config, file), say.Accepted()

    def read(self, load: say.Load) -> ParsedFile:
        return read(load)

    def blame(self, file: ParsedFile, load: say.Load) -> tuple[int, ...]:
        return (*sorted(file.errors[0].lines)[:1], *pasted_lines(load)[:1])

    def profile(self, state: State, model: str | None) -> Profile:
        if model is not None and model in state.file.models:
            return state.file.models[model]
        policy, busy = state.config.fallback_policy, state.config.fallback_busy_millionths
        only = Entry(
            say.PolicyClass("default", 1, policy, None, busy, say.Limits()), "default", "all"
        )
        return state.file.root or Profile("default", (("all", 0),), (only,))

    def classes(self, profile: Profile) -> tuple[say.PolicyClass, ...]:
        return tuple(entry.settings for entry in profile.entries)

    def choose(self, profile: Profile, request: say.Classify) -> str:
        family = profile.default_family
        for entry in profile.entries:
            if entry.family is None and entry.settings.name == request.requested:
                return entry.settings.name
            if entry.family is not None and entry.family == request.requested:
                family = entry.family
        names, starts = zip(*profile.buckets, strict=True)
        place = family, names[self.bucket(starts, request.uncached_tokens)]
        return next(
            one.settings.name for one in profile.entries if (one.family, one.bucket) == place
        )

    def bucket(self, starts: Sequence[int], tokens: int) -> int:
        return max(place for place, start in enumerate(starts) if start <= tokens)

    def outcomes(self, state: State, command: Command) -> Iterable[tuple[State, Reply]]:
        yield self.step(state, command)
        if isinstance(command, say.Load) and Trait.OPEN in read(command).traits:
            yield State(state.config), say.Refused()
            yield State(state.config, ParsedFile(traits=frozenset({Trait.OPEN}))), say.Accepted()

    def follow(
        self, state: State, command: Command, observed: Reply
    ) -> tuple[State, Reply | NoOpinion]:
        if Trait.OPEN in state.file.traits and not isinstance(command, say.Load):
            return state, NO_OPINION
        return super().follow(state, command, observed)

    def agrees(self, expected: Reply, observed: Reply) -> bool:
        match expected, observed:
            case say.Refused(), say.Refused():
                return True
            case say.Classes(ours), say.Classes(theirs) if not any(each.limits for each in theirs):
                return theirs == tuple(evolve(each, limits=None) for each in ours)
        return expected == observed
