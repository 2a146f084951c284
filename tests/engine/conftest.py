"""`make test-engine` runs these tests again with ENGINE_LOOP set to `eager`, and to `uvloop`."""

import asyncio
import importlib
import os
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from schedref.conformance.harness.capacity_world import World
from schedref.conformance.harness.virtual_loop import VirtualLoop

ROOT = Path(__file__).parents[2]


def _start_tasks_eagerly(patch):
    def eager_loop(usual=asyncio.new_event_loop):
        loop = usual()
        loop.set_task_factory(asyncio.eager_task_factory)
        return loop

    def eager_task(_, loop, coroutine, usual=VirtualLoop._new_task, **options):
        # In capacity's races, the second command comes before the caller of the first has run.
        is_raced = getattr(coroutine, "cr_code", None) is World._caller.__code__
        return usual(
            loop, loop, coroutine, eager_start=loop.is_running() and not is_raced, **options
        )

    patch.setattr(asyncio.events, "new_event_loop", eager_loop)
    patch.setattr(VirtualLoop, "_new_task", eager_task)


def _use_uvloop(patch):
    patch.setattr(
        asyncio.events, "new_event_loop", importlib.import_module("uvloop").new_event_loop
    )


@pytest.fixture(autouse=True)
def loop_kind(monkeypatch):
    if kind := os.environ.get("ENGINE_LOOP"):
        {"eager": _start_tasks_eagerly, "uvloop": _use_uvloop}[kind](monkeypatch)
    return kind


@pytest.fixture
def loop():
    with closing(VirtualLoop()) as loop:
        yield loop


@pytest.fixture
def under_ray(ray_python, tmp_path):
    """Ray's environment holds nothing of ours, so links make the package visible."""
    (tmp_path / "schedref").symlink_to(ROOT)
    (tmp_path / "benchmarks").symlink_to(ROOT / "benchmarks")

    def run(*arguments):
        environment = {**os.environ, "PYTHONPATH": str(tmp_path), "RAY_ENABLE_AUTO_CONNECT": "0"}
        done = subprocess.run(
            [ray_python, *arguments], env=environment, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == 0, done.stdout + done.stderr[-4000:]
        return done.stdout

    return run
