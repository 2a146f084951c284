import os
import signal
import subprocess
import tempfile
from contextlib import closing
from itertools import takewhile

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from schedref.cli.main import main
from schedref.conformance.checking.one_component import Check
from schedref.conformance.checking.plan import Plan, walks
from schedref.conformance.running.open import open_given

NAMESPACES = [
    *("unshare", "-n", "-p", "-f", "--kill-child", "--mount-proc"),
    *("sh", "-c", 'ip link set lo up && "$@"', "sh"),
]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# A background job ignores Ctrl-C, and the programs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.get_closest_marker("long"))


def interpreter(variable):
    # Asking for these tests without the environment is an error, never a silent skip.
    if variable not in os.environ:
        pytest.fail(f"set {variable}, or use the matching make target")
    return os.environ[variable]


@pytest.fixture(scope="session")
def ray_python():
    return interpreter("SCHEDREF_RAY_PYTHON")


@pytest.fixture(scope="session")
def dynamo_python():
    return interpreter("SCHEDREF_DYNAMO_PYTHON")


@pytest.fixture(scope="session")
def live_python():
    return interpreter("SCHEDREF_LIVE_PYTHON")


@pytest.fixture
def schedref(tmp_path, monkeypatch):
    """Runs the command line in an empty folder. A traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, **keywords):
        words = [str(argument) for argument in arguments]
        return CliRunner().invoke(main, words, catch_exceptions=False, **keywords)

    return run


@pytest.fixture
def first_trace():
    """What search alone finds against a law, with no more cases once it has failed."""

    def find(component, user, law, cases):
        plan = Plan(cases=cases, scenarios=False, laws=(law,))
        with closing(open_given(component, user)) as target:
            check = Check(component, target, plan)
            outcomes = walks(component, target, plan, plan.indices)
            section = check.run(takewhile(lambda _: not check.has_failed, outcomes))
        return section.results[0].traces[0]

    return find


@pytest.fixture
def run_live(live_python):
    """Runs a script that starts Ray, with only loopback and its own processes in sight."""

    def run(script, *arguments, timeout=300):
        # Ray's socket paths must be short, which pytest's own folders are not.
        with tempfile.TemporaryDirectory() as folder:
            done = subprocess.run(
                [*NAMESPACES, live_python, str(script), *map(str, arguments)],
                env={**os.environ, "RAY_USAGE_STATS_ENABLED": "0", "RAY_TMPDIR": folder},
                cwd=folder,
                capture_output=True,
                text=True,
                timeout=timeout,
            )
        assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
        return done

    return run
