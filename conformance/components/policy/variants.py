"""Readers of policy files that choose otherwise than the model, yet keep every `must`."""

from schedref.conformance.component import Variant
from schedref.model.policy.grammar import Profile, read
from schedref.model.policy.machine import Policy, State
from schedref.model.policy.messages import Accepted, Load, PolicyClass, Refused, Reply
from schedref.model.policy.syntax import Trait


class SortsClasses(Policy):
    def classes(self, profile: Profile) -> tuple[PolicyClass, ...]:
        return tuple(sorted(super().classes(profile), key=lambda each: each.name))


class KeepsLastGoodFile(Policy):
    def load(self, state: State, load: Load) -> tuple[State, Reply]:
        after, reply = super().load(state, load)
        return after if isinstance(reply, Accepted) else state, reply


class OrdinaryFilesOnly(Policy):
    def load(self, state: State, load: Load) -> tuple[State, Reply]:
        if read(load).traits - {Trait.MARKED}:
            return State(state.config), Refused()
        return super().load(state, load)


VARIANTS = (
    Variant("sorts-classes", "Lists classes by name.", SortsClasses),
    Variant("keeps-last-good-file", "Keeps its file when a new one is refused.", KeepsLastGoodFile),
    Variant("ordinary-files-only", "Refuses whatever readers disagree on.", OrdinaryFilesOnly),
)
