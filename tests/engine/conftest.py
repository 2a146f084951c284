import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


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
