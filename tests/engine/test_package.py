import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

IMPORTS = """
import sys
before = set(sys.modules)
from schedref.engine import (
    CapacityQueue, Coordinator, DemandScheduler, PolicyQueue, Reconciler, Router, ScalingDelay
)
print(*{name.partition(".")[0] for name in sys.modules.keys() - before} - sys.stdlib_module_names)
"""

# The first sample must come after the queue has filled, which takes 4,000 operations.
SOAK = """
from benchmarks import soak
print([row for name in soak.CLASSES if not (row := soak.row(name, 50_000)).met])
"""


def run(source):
    done = subprocess.run([sys.executable, "-c", source], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_the_engine_imports_only_attrs_and_the_standard_library():
    assert set(run(IMPORTS).split()) <= {"schedref", "attr", "attrs"}


def test_the_whole_holds_the_engine_and_asks_no_registry_for_it():
    whole, engine = (
        tomllib.loads((folder / "pyproject.toml").read_text()) for folder in (ROOT, ROOT / "engine")
    )
    assert "schedref.engine" in whole["tool"]["setuptools"]["packages"]
    whole, engine = whole["project"], engine["project"]
    assert not any("schedref" in name for name in whole["dependencies"])
    assert set(engine["dependencies"]) < set(whole["dependencies"])
    assert engine["version"] == whole["version"]
    assert engine["optional-dependencies"]["ray"] == whole["optional-dependencies"]["ray"]


@pytest.mark.install
def test_the_engine_installs_alone_from_git(tmp_path):
    def call(*command):
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    def sources(folder):
        return {path.relative_to(folder) for path in folder.rglob("*.py*") if path.suffix != ".pyc"}

    shutil.copytree(ROOT / "engine", tmp_path / "engine", symlinks=True)
    for name in ("LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, tmp_path)
    call("git", "init", "-q")
    call("git", "add", ".")
    call("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "All")
    venv.create(tmp_path / "env")
    python = tmp_path / "env/bin/python"
    pip = sys.executable, "-m", "pip", "--python", python
    call(*pip, "install", "-q", f"git+{tmp_path.as_uri()}#subdirectory=engine")

    names = [line.partition("==")[0] for line in call(*pip, "list", "--format=freeze").split()]
    assert sorted(map(str.lower, names)) == ["attrs", "pyyaml", "schedref-engine"]
    (installed,) = tmp_path.glob("env/lib/*/site-packages/schedref/engine")
    assert sources(installed) == sources(tmp_path / "engine") and (installed / "py.typed").exists()
    assert call(python, ROOT / "examples/queue_two_tenants.py")


def test_memory_stays_flat_in_a_short_soak():
    assert run(SOAK) == "[]"
