"""What an exported test of an autoscaler asserts."""

from schedref.conformance.exporting.harness import HarnessExporter
from schedref.model.scaler.messages import LONG_TICKS


def _each(condition: str, deed: str) -> str:
    return f'all({condition} for one in reply["changes"] if one["{deed}"])'


_EARLY = f'one["tick"] <= {LONG_TICKS // 2}'
_DELAY = _each('one["tick"] > {tick} or one["workers"] > {workers}', "stopped")

CONDITIONS = {
    "within-limits": (
        _each('one["workers"] <= {config.maximum}', "launched"),
        _each('one["workers"] >= {config.minimum}', "stopped"),
    ),
    "demand-is-met": 'reply["ready"] >= {needed}',
    "settles": f"{_each(_EARLY, 'launched')} or {_each(_EARLY, 'stopped')}",
    "no-needed-worker-stopped": _each('one["workers"] - one["launched"] >= {needed}', "stopped"),
    "idle-delay-kept": _DELAY,
    "lasting-delay-kept": _DELAY,
    "fills-minimum": 'reply["ready"] >= {needed}',
    "surplus-goes": 'reply["ready"] <= {needed}',
    "no-needless-launch": _each('one["workers"] <= {needed}', "launched"),
}

export = HarnessExporter(CONDITIONS)
