"""What an exported test of the scaling delay asserts."""

from collections.abc import Iterator

from schedref.conformance.exporting.failure import Failure
from schedref.conformance.exporting.harness import HarnessExporter


def _as_due(failure: Failure) -> Iterator[str]:
    current, desired = failure.last.before.replicas, failure.last.command.replicas
    if failure.law == "follows-the-wish":
        yield f'{min(current, desired)} <= reply["replicas"] <= {max(current, desired)}'
    else:
        yield f'reply["replicas"] {"==" if failure.law == "never-early" else "!="} {current}'


CONDITIONS = {
    "never-early": _as_due,
    "granted-on-time": _as_due,
    "follows-the-wish": _as_due,
    "stops-at-one": 'reply["replicas"] >= 1',
}

export = HarnessExporter(CONDITIONS)
