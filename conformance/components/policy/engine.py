"""The engine's `PolicyFile` as a target."""

import re
import tempfile

from schedref import engine
from schedref.conformance.components.policy.features import FEATURES
from schedref.conformance.target import Target
from schedref.model.policy import messages as say
from schedref.model.policy.messages import Command, Config, Reply


class PolicyEngine(Target):
    features = frozenset(FEATURES)

    def reset(self, config: Config) -> None:
        self._config = config
        self._file = engine.PolicyFile()

    def step(self, command: Command) -> Reply:
        if isinstance(command, say.Load):
            return self._load(command)
        busy = self._config.fallback_busy_millionths
        profile = self._file.profile(
            command.model,
            fallback_policy=self._config.fallback_policy,
            fallback_busy_fraction=busy and busy / 10**6,
        )
        if isinstance(command, say.Describe):
            return say.Classes(tuple(map(_reported, profile.classes)))
        return say.Chosen(profile.class_for(command.requested, command.uncached_tokens))

    def _load(self, load: say.Load) -> Reply:
        self._file = engine.PolicyFile()
        with tempfile.NamedTemporaryFile() as file:
            file.write(load.content())
            file.flush()
            path = f"{file.name}.absent" if load.lines is None else file.name
            try:
                self._file = engine.PolicyFile.read(path)
            except engine.PolicyFileError as error:
                words = str(error).removeprefix(path)
                return say.Refused(tuple(map(int, re.findall(r"\bline ([0-9]+)", words))))
        return say.Accepted()


def _reported(own: engine.PolicyClass) -> say.PolicyClass:
    def count(number: float | None, scale: int = 1) -> int | None:
        return None if number is None else round(min(number * scale, say.COUNT_MAX))

    limits = say.Limits(
        *map(count, (own.request_limit, own.raw_token_limit, own.cached_token_limit))
    )
    busy = count(own.busy_tokens), count(own.busy_fraction, 10**6)
    return say.PolicyClass(own.name, min(own.quantum, say.COUNT_MAX), own.policy, *busy, limits)
