"""How the calls of one round end."""

from collections import Counter

from schedref.model.reconciler.messages import Call, Ending, Trouble

# The endings after which the cloud or the cluster has done what it was asked.
EFFECTIVE = (Ending.SUCCEEDS, Ending.IS_UNANSWERED)


class Calls:
    """Lives for one round. After an interruption, no call gets through."""

    def __init__(self, trouble: Trouble | None) -> None:
        self._trouble = trouble
        self._made: Counter[Call] = Counter()
        self.is_interrupted = False

    def make(self, call: Call) -> Ending:
        trouble = self._trouble
        if trouble is None:
            return Ending.SUCCEEDS
        if self.is_interrupted:
            return Ending.FAILS
        self._made[call] += 1
        if call is not trouble.call or self._made[call] != trouble.after + 1:
            return Ending.SUCCEEDS
        self.is_interrupted = trouble.ending is Ending.IS_INTERRUPTED
        return trouble.ending
