"""What an observer knows about the rounds in progress."""

from typing import Literal

from schedref.model.immutable import evolve, frozen
from schedref.model.probe import messages as say
from schedref.model.values import EMPTY, Map


@frozen
class SeenRound:
    deadline_ms: int
    age_ms: int = 0
    running: frozenset[str] = frozenset()
    # The cancelled probes that have not ended, each with the round's age at its cancellation.
    cleaning: Map[str, int] = EMPTY
    logged: frozenset[str] = frozenset()
    phase: Literal["open", "cancelled", "ended", "ended cancelled"] = "open"

    def after(self, happening: say.Happening) -> "SeenRound":
        match happening:
            case say.ProbeSent(replica=name):
                return evolve(self, running=self.running | {name})
            case say.ProbeCancelled(replica=name):
                cleaning = self.cleaning.set(name, self.age_ms)
                return evolve(self, running=self.running - {name}, cleaning=cleaning)
            case say.ProbeEnded(replica=name):
                return evolve(
                    self, running=self.running - {name}, cleaning=self.cleaning.without(name)
                )
            case say.StragglerLogged(replica=name):
                return evolve(self, logged=self.logged | {name})
            case say.RoundCancelled():
                return evolve(self, phase="cancelled")
            case say.RoundEnded():
                return evolve(self, phase="ended" if self.phase == "open" else "ended cancelled")
        return self

    @property
    def has_ended(self) -> bool:
        return self.phase.startswith("ended")
