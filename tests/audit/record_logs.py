"""Has Ray's own autoscaler write the logs that the audit is tested on.

To renew those in logs/, for each release: python record_logs.py PYTHON logs
"""

import os
import re
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from schedref.conformance import registry
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.model.reconciler.commands import (
    Finish,
    Limit,
    Lose,
    Remove,
    Restart,
    Rounds,
    Stall,
    Submit,
)
from schedref.model.reconciler.messages import Config, Group, Work

ONE_RUNNING = Config((Group("workers", min_replicas=1),))
EMPTY = Config((Group("workers"),))
STORIES = {
    "healthy": (
        ONE_RUNNING,
        *(Rounds(2), Submit(Work(3)), Rounds(3), Restart(), Rounds(2), Lose(), Rounds(3)),
        *(Finish(), Rounds(4, 35_000), Rounds(1, 7_200_000), Rounds(1)),
    ),
    "cold-start": (EMPTY, Rounds(2), Submit(Work(4)), Rounds(6)),
    "conservative": (Config(EMPTY.groups, 100), Rounds(2), Submit(Work(4)), Rounds(7)),
    "lowered-maximum": (
        ONE_RUNNING,
        *(Rounds(2), Stall(creation=True), Submit(Work(2)), Rounds(1)),
        *(Limit("workers", 1, 1), Rounds(2)),
    ),
    "removed-group": (ONE_RUNNING, Rounds(2), Remove("workers"), Rounds(2)),
    "stall": (ONE_RUNNING, Rounds(2), Submit(Work(3)), Rounds(1), Rounds(1, 240_000), Rounds(2)),
    "failing-cloud": (
        ONE_RUNNING,
        *(Rounds(2), Submit(Work(2)), Rounds(1, cloud_fails=True), Rounds(3)),
    ),
    "no-quota": (ONE_RUNNING, Rounds(2), Stall(creation=True), Submit(Work(2)), Rounds(12, 59_000)),
}


def record(python, stories=STORIES):
    """The release, and each story's log with the interpreter's folder taken out of tracebacks."""
    logs = {}
    with TemporaryDirectory() as folder:
        path = Path(folder, "monitor.log")
        with patch.dict(os.environ, SCHEDREF_RAY_LOG=str(path)):
            ray = open_target(registry.component("reconciler"), TargetSpec("ray", python))
            with closing(ray):
                for name, (config, *commands) in stories.items():
                    path.write_text("")
                    ray.reset(config)
                    for command in commands:
                        ray.step(command)
                    logs[name] = re.sub(
                        r'File "[^"]*?/(ray|conformance)/', r'File "\1/', path.read_text()
                    )
    return re.search(r"\d+\.\d+", ray.name)[0], logs


if __name__ == "__main__":
    release, logs = record(sys.argv[1])
    for name, log in logs.items():
        Path(sys.argv[2], f"{name}-{release}.log").write_text(log)
