"""What every test that carries a harness gets a copy of. It runs under the target's Python."""

import faulthandler
import os
import subprocess
import sys
from collections.abc import Callable
from typing import Any

from schedref.conformance.running.open import ADAPTER_ENVIRONMENT

Plain = dict[str, Any]

STEP_SECONDS_MAX = 30


def isolated(test: Callable[[], None]) -> Callable[[], None]:
    """Runs a test in a process of its own, since the harness replaces clocks and modules."""

    def in_a_process() -> None:
        path, name = test.__code__.co_filename, test.__name__
        code = f"import runpy; runpy.run_path({path!r})[{name!r}].body()"
        done = subprocess.run(
            [sys.executable, "-c", code],
            env={**os.environ, **ADAPTER_ENVIRONMENT, "PYTHONPATH": os.pathsep.join(sys.path)},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            is_verdict = "\nAssertionError" in done.stderr or "Timeout (" in done.stderr
            raise (AssertionError if is_verdict else RuntimeError)(done.stderr)

    vars(in_a_process)["body"] = test
    return in_a_process


def without_blanks(value: Any) -> Any:
    """A harness may leave out a field that is zero, false or empty."""
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if (kept := without_blanks(item))} or None
    if isinstance(value, (list, tuple)):
        return [without_blanks(item) for item in value] or None
    return value or None


class Replay:
    """Puts commands to a harness, and keeps the replies."""

    def __init__(self, world: Any) -> None:
        self.world = world
        self.replies: list[Plain] = []

    def reset(self, /, **config: Any) -> None:
        self.world.reset(config)

    def step(self, /, **command: Any) -> None:
        faulthandler.dump_traceback_later(STEP_SECONDS_MAX, exit=True)
        try:
            self.replies.append(self.world.step(command))
        except BaseException as error:
            raise AssertionError(f"no reply to {command}") from error
        finally:
            faulthandler.cancel_dump_traceback_later()

    def field(self, name: str) -> Any:
        return without_blanks(self.replies[-1].get(name))
