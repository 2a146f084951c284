"""Shrinking moves beyond deleting steps and lowering numbers."""

from collections.abc import Iterable

from attrs import evolve

from schedref.conformance.case import Case
from schedref.model.probe import messages as say
from schedref.model.probe.messages import Command


def simpler(case: Case) -> Iterable[Case]:
    """Folds a change of behaviour into the replica's joining, and two waits into one."""
    commands = case.commands
    for at, command in enumerate(commands):
        for earlier_at, earlier in enumerate(commands[:at]):
            merged: Command
            if isinstance(command, say.Become | say.Join) and isinstance(earlier, say.Join):
                if earlier.replica != command.replica:
                    continue
                merged = evolve(earlier, behaviour=command.behaviour)
            elif isinstance(command, say.Wait) and isinstance(earlier, say.Wait):
                merged = evolve(earlier, ms=min(earlier.ms + command.ms, 1000 * say.DAY_MS))
            else:
                continue
            yield case.spliced(at).spliced(earlier_at, merged)
