"""The commands of a case. They speak to the world, which puts rounds to the autoscaler."""

from enum import Enum
from typing import Annotated

from attrs import Factory

from schedref.model.immutable import frozen
from schedref.model.reconciler import messages
from schedref.model.reconciler.invalid_inputs import InvalidInput
from schedref.model.reconciler.lifecycle import ROUND_INTERVAL_MS
from schedref.model.reconciler.messages import Count, Group, GroupName, Replicas, Work
from schedref.model.values import Milliseconds, Needs, Range, Says


def _while(words: str) -> Says:
    return Says("{phrase}, while " + words)


@frozen
class Submit:
    """Work arrives, and runs until it is finished."""

    work: Work = Factory(Work)

    phrase = "the user submits {work}"


@frozen
class Finish:
    """The oldest work ends, running or not; with `everything`, all of it."""

    everything: Annotated[bool, Says("the oldest work ends")] = True

    phrase = "all work ends"


@frozen
class Hold:
    """Replaces the capacity that the cluster must have, used or not. Gangs count as tasks."""

    work: Annotated[tuple[Work, ...], Says("the user holds capacity for {}")] = ()

    phrase = "the user holds capacity for nothing"


@frozen
class Limit:
    """Changes a group's limits. A minimum above the maximum raises the maximum."""

    group: GroupName = "a"
    min_replicas: Replicas = 0
    max_replicas: Replicas = 0

    @property
    def phrase(self) -> str:
        high = "{max_replicas}" if self.max_replicas > self.min_replicas else "{min_replicas}"
        return "the user sets group {group} to between {min_replicas} and " + high + " replicas"


@frozen
class Cap:
    """Sets the cluster's maximum, to at least the minimums. Multi-host groups rule one out."""

    max_workers: Count = 0

    feature = "cluster-maximum"
    phrase = "the user limits the cluster to {max_workers:worker}"


@frozen
class Remove:
    group: GroupName = "a"

    phrase = "the user removes group {group}"


@frozen
class Add:
    """A group is added. If it has machines from before, it is of their kind."""

    group: Group = Factory(Group)

    feature = "added-groups"
    phrase = "the user adds {group}"


@frozen
class Stall:
    """From now on, the parts of the world that make no progress.

    The cloud also creates no machines beyond `quota` in all, and none for the `denied` groups.
    """

    creation: Annotated[bool, Says("{phrase}, the cloud creates no machines")] = False
    boot: Annotated[bool, Says("{phrase}, new machines do not join")] = False
    drain: Annotated[bool, Says("{phrase}, drains do not finish")] = False
    deletion: Annotated[bool, Says("{phrase}, the cloud deletes no machines")] = False
    placement: Annotated[bool, Says("{phrase}, waiting work does not start")] = False
    quota: Annotated[Count | None, Says("{phrase}, a quota allows {:machine}")] = None
    denied: Annotated[tuple[GroupName, ...], Says("{phrase}, new machines of {} are denied")] = ()

    @property
    def phrase(self) -> str:
        return "nothing stalls any more" if self == Stall() else "from now on"


class Loss(Enum):
    VANISHES = "vanishes"
    CRASHES = "crashes"
    IS_PREEMPTED = "is preempted"
    RESTARTS = "restarts its node"


@frozen
class Lose:
    """A machine, counted from the oldest and around again, is lost."""

    position: Count = 0
    how: Annotated[Loss, Needs("restarts-in-place", lambda how: how is Loss.RESTARTS)] = (
        Loss.VANISHES
    )

    @property
    def phrase(self) -> str:
        which = f"machine {self.position + 1}, by age," if self.position else "the oldest machine"
        return which + " {how}"


@frozen
class Restart:
    """The autoscaler starts again with no memory."""

    phrase = "the autoscaler restarts"


@frozen
class RestartHead:
    """The head's node restarts in place. The autoscaler, the workers and their work live on."""

    feature = "restarts-in-place"
    phrase = "the head's node restarts, and the autoscaler lives on"


@frozen
class Spoil:
    """The autoscaler gets a round with bad input. No time passes, and its calls have no effect."""

    flaw: InvalidInput

    feature = "refusals"
    phrase = "the autoscaler gets a round in which {flaw}"


@frozen
class Rounds:
    """The autoscaler runs. A stale listing lacks the newest machine, if that is a recent one.

    With `nodes_missing`, every second round lacks the live nodes that the round before it showed.
    """

    times: Annotated[int, Range(1, 1000)] = 1
    apart_ms: Milliseconds = ROUND_INTERVAL_MS
    cloud_fails: Annotated[bool, _while("calls to the cloud fail")] = False
    drains_refused: Annotated[bool, _while("drains are refused")] = False
    stale_listing: Annotated[bool, _while("the listing lacks the newest machine")] = False
    timed: Annotated[bool, Needs("timing"), Says("{phrase}, timed")] = False
    drains_slow: Annotated[bool, Needs("slow-drains"), _while("drains take a minute to show")] = (
        False
    )
    trouble: Annotated[messages.Trouble | None, Needs("troubled-calls"), _while("{}")] = None
    nodes_missing: Annotated[
        bool, Needs("missing-nodes"), _while("every second one lacks the live nodes")
    ] = False

    @property
    def phrase(self) -> str:
        gap = ", {apart_ms} later" if self.times == 1 else ", {apart_ms} apart"
        return "the autoscaler runs {times:round}" + gap * (self.apart_ms != ROUND_INTERVAL_MS)

    @property
    def is_faulty(self) -> bool:
        faults = self.cloud_fails, self.drains_refused, self.stale_listing, self.drains_slow
        return any(faults) or self.nodes_missing or self.trouble is not None

    @property
    def has_failing_call(self) -> bool:
        return self.trouble is not None and self.trouble.ending is not messages.Ending.SUCCEEDS


Change = Submit | Finish | Hold | Limit | Cap | Add | Remove | Stall | Lose | RestartHead
Command = Change | Restart | Spoil | Rounds
