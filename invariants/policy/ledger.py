"""What an observer knows about a reader of policy files.

It shares the format's grammar with the model, but not the rules that choose a profile or a class.
"""

from typing import Self

from schedref.model.immutable import evolve, frozen
from schedref.model.policy.grammar import ParsedFile, Profile, read
from schedref.model.policy.messages import Accepted, Command, Config, Load, Reply
from schedref.model.policy.syntax import Trait

# These bear on whether a file is accepted, and not on what it then means.
HARMLESS = {Trait.MARKED, Trait.LOOSE, Trait.LARGE, Trait.REUSED_ANCHOR, Trait.OTHER_PARTS}


@frozen
class PolicyLedger:
    features: frozenset[str]
    # The latest file, if it was accepted.
    file: ParsedFile | None = None

    @classmethod
    def open(cls, config: Config, features: frozenset[str]) -> Self:
        return cls(features)

    def record(self, command: Command, reply: Reply) -> Self:
        if not isinstance(command, Load):
            return self
        return evolve(self, file=read(command) if isinstance(reply, Accepted) else None)

    def profile(self, model: str | None) -> Profile | None:
        """The profile that serves a model, if the file has one whose meaning is unambiguous."""
        if self.file is None or self.file.errors or self.file.traits - HARMLESS:
            return None
        return self.file.models.get(model or "", self.file.root)
