"""Measures a Python target's branches with coverage.py, in the process that runs it.

It needs only Python 3.10's standard library: the referee lends its own copy of coverage.py.
"""

import json
import sys
from fnmatch import fnmatchcase
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from typing import Any

from schedref.conformance.errors import CannotJudge

_OURS = Path(__file__).parents[2]
_OUR_FOLDERS = ["conformance", "engine", "invariants", "model", "descriptions"]
_OUR_FOLDERS += ["balancers", "described", "pools", "queues", "scalers"]


class Meter:
    """Measures from now on. Meters that share a `folder` add up, so a crash loses nothing.

    `library` is the folder that holds coverage.py. Each of `judged` is `FILE` or `FILE:FUNCTION`.
    With none, it measures what is neither installed nor ours.
    """

    def __init__(self, library: str, folder: str, judged: list[str]) -> None:
        self._folder = Path(folder)
        self._judged = {pattern: _parts(pattern) for pattern in judged}
        self._coverage = _load(library)
        files = [file for file, _ in self._judged.values()]
        self._meter = self._new(
            data_suffix=True,
            include=files or None,
            omit=None if files else [f"{_OURS / name}/*" for name in _OUR_FOLDERS],
        )
        self._meter.start()

    def save(self) -> None:
        self._meter.save()

    def stop(self) -> None:
        self._meter.stop()
        self._meter.save()

    def read(self) -> dict[str, Any]:
        """Once it has stopped: each judged function, and the patterns that fit none."""
        total, report = self._new(), self._folder / "report.json"
        total.combine([str(self._folder)])
        files = {}
        if total.get_data().measured_files():
            total.clear_exclude()
            total.json_report(outfile=str(report))
            files = json.loads(report.read_bytes())["files"]
        functions, unmatched = [], dict.fromkeys(self._judged)
        for file, measured in files.items():
            path = Path(file).resolve()
            for name, function in measured["functions"].items():
                fitting = self._fitting(path, name)
                # What has no name ran at import.
                if name and function["summary"]["num_statements"] and (fitting or not self._judged):
                    functions.append(_plain(path, name, function))
                    for pattern in fitting:
                        unmatched.pop(pattern, None)
        return {"functions": functions, "unmatched": list(unmatched)}

    def _fitting(self, path: Path, name: str) -> list[str]:
        return [
            pattern
            for pattern, (file, function) in self._judged.items()
            if fnmatchcase(str(path), file)
            and (fnmatchcase(name, function) or fnmatchcase(name, f"{function}.*"))
        ]

    def _new(self, **options: Any) -> Any:
        meter = self._coverage.Coverage(
            data_file=str(self._folder / "arcs"), branch=True, config_file=False, **options
        )
        # Under another version of Python, it traces without its compiled part.
        meter.set_option("run:disable_warnings", ["no-data-collected", "no-ctracer"])
        return meter


def _parts(pattern: str) -> tuple[str, str]:
    file, _, function = pattern.partition(":")
    if file.startswith("schedref/"):
        file = str(_OURS.resolve() / file.removeprefix("schedref/"))
    return str("*" / Path(file)), function or "*"


def _plain(path: Path, name: str, function: dict[str, Any]) -> dict[str, Any]:
    return {
        "file": str(path),
        "function": name,
        "is_called": bool(function["executed_lines"]),
        "branches": function["summary"]["num_branches"],
        # A negative line stands for the way out of the function.
        "missed": [[start, max(end, 0) or None] for start, end in function["missing_branches"]],
    }


def _load(library: str) -> Any:
    if "coverage" not in sys.modules:
        found = PathFinder.find_spec("coverage", [library])
        if found is None or found.loader is None:
            raise CannotJudge(f"coverage.py is not in {library}")
        sys.modules["coverage"] = module_from_spec(found)
        try:
            found.loader.exec_module(sys.modules["coverage"])
        except (ImportError, SyntaxError) as error:
            raise CannotJudge(
                f"the coverage.py beside schedref does not run on Python {sys.version.split()[0]}; "
                "install an older one there (7.16 runs on 3.10)"
            ) from error
    return sys.modules["coverage"]
