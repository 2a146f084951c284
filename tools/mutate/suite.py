"""The conformance suite, recorded once so that a mutant can be put to it quickly.

A law sees only commands and replies. So a case in which a mutant gives the recorded replies has
the recorded verdict, and only a case that goes otherwise is judged in full.
"""

import copy
import importlib.abc
import signal
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any

from schedref.conformance import registry
from schedref.conformance.errors import CannotJudge, TargetFailed
from schedref.conformance.formats.trace import Trace, read_trace, scenario_paths
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.running.run import Run, run_case, walk
from schedref.conformance.target import Target
from schedref.conformance.views.story import tell

# The modules that may hold on to a part of the engine.
RELOADED = (
    "schedref.engine",
    *(f"schedref.conformance.{name}." for name in ("components", "adapters", "harness")),
)
# A component that runs none of the files in this many cases is left out.
TRIAL_CASES = 50
CASE_CPU_SECONDS_MAX = 4.0

Line = tuple[Path, int]


@contextmanager
def watching(paths: Iterable[Path]) -> Iterator[set[Line]]:
    """Collects the lines of these files that run."""
    wanted, lines = {str(path): path for path in paths}, set()

    def note(frame: FrameType, event: str, argument: Any) -> Any:
        if (path := wanted.get(frame.f_code.co_filename)) is None:
            return None
        lines.add((path, frame.f_lineno))
        return note

    before = sys.gettrace()
    sys.settrace(note)
    try:
        yield lines
    finally:
        sys.settrace(before)


class Modules(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Some modules as they are now, to be imported again from memory."""

    def __init__(self, prefixes: tuple[str, ...] = RELOADED) -> None:
        self._specs: dict[str, Any] = {
            name: module.__spec__
            for name, module in sys.modules.items()
            if name.startswith(prefixes) and getattr(module, "__file__", None)
        }
        self._codes = {
            each.origin: each.loader.get_code(name) for name, each in self._specs.items()
        }

    def reload(self, changes: Mapping[Path, CodeType]) -> None:
        self._codes |= {str(path): code for path, code in changes.items()}
        for name in self._specs:
            sys.modules.pop(name, None)
            parent, _, child = name.rpartition(".")
            with suppress(KeyError):
                del vars(sys.modules[parent])[child]
        registry.component.cache_clear()
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, *context: Any) -> Any:
        if spec := copy.copy(self._specs.get(name)):
            spec.loader = self
        return spec

    def exec_module(self, module: ModuleType) -> None:
        exec(self._codes[module.__file__], vars(module))


class Suite:
    """One component's scenarios and generated cases, and the cases that reach each line."""

    def __init__(self, name: str, cases: int, paths: list[Path]) -> None:
        self.name = name
        self.reaching: dict[Line, list[int]] = defaultdict(list)
        self._scenarios = scenario_paths(registry.component(name))
        self.recordings: list[Trace] = []
        with closing(self._open()) as target:
            for number in range(len(self._scenarios) + cases):
                if number > len(self._scenarios) + TRIAL_CASES and not self.reaching:
                    break
                run = self._judge(target, number)
                for finding in run.findings.values():
                    raise CannotJudge(f"the engine fails unmutated:\n{tell(run.trace(finding))}")
                self.recordings.append(run.trace())
                with watching(paths) as lines:
                    _repeats(target, self.recordings[-1])
                for line in lines:
                    self.reaching[line].append(number)

    def kills(self, numbers: Iterable[int]) -> bool:
        """For a forked process, which is ended outright if a case spins."""
        target = self._open()
        for number in numbers:
            signal.setitimer(signal.ITIMER_PROF, CASE_CPU_SECONDS_MAX)
            if not _repeats(target, self.recordings[number]):
                signal.setitimer(signal.ITIMER_PROF, CASE_CPU_SECONDS_MAX)
                if self._judge(target, number).findings:
                    return True
        return False

    def _open(self) -> Target:
        return open_target(registry.component(self.name), TargetSpec("engine"))

    def _judge(self, target: Target, number: int) -> Run:
        component = registry.component(self.name)
        if number >= len(self._scenarios):
            return walk(component, target, 0, number - len(self._scenarios))
        case = read_trace(self._scenarios[number]).case
        if component.needs(case) <= target.features:
            return run_case(component, target, case)
        return walk(component, target, 0, 0)


def _repeats(target: Target, recording: Trace) -> bool:
    try:
        target.reset(recording.config)
        return all(target.step(step.command) == step.reply for step in recording.steps)
    except TargetFailed:
        return False
