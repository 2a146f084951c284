"""`--target FILE.mjs`, on real libraries and on mistakes in the file."""

import os
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from schedref.conformance import registry
from schedref.conformance.checking.one_component import check
from schedref.conformance.checking.plan import Plan
from schedref.conformance.errors import InputError
from schedref.conformance.formats.report import Status
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.views.story import tell
from schedref.invariants.law import Level

pytestmark = pytest.mark.node

HERE = Path(__file__).with_name("javascript")
POOL = registry.component("pool")
SOUND = 'import sound from "./sound.mjs";\nexport default '


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(HERE, tmp_path / "javascript"))


@pytest.fixture
def installed(folder):
    if "SCHEDREF_NODE_MODULES" not in os.environ:
        pytest.fail("set SCHEDREF_NODE_MODULES, or use `make test-tools`")
    (folder / "node_modules").symlink_to(os.environ["SCHEDREF_NODE_MODULES"])
    return folder


def judged(path, cases, laws=()):
    with closing(open_target(POOL, TargetSpec(str(path)))) as target:
        section = check(POOL, target, Plan(cases=cases, scenarios=False, laws=laws))
    return [result for result in section.results if result.law.level is Level.MUST]


def assert_passes(path, cases, laws_min):
    results = judged(path, cases)
    assert [tell(trace) for result in results for trace in result.traces] == []
    assert sum(result.status is Status.PASSED for result in results) >= laws_min


def test_a_sound_pool_with_every_option_keeps_every_law(folder):
    assert_passes(folder / "sound.mjs", 100, sum(law.level is Level.MUST for law in POOL.laws))


@pytest.mark.parametrize(
    ("flaw", "law"),
    [
        ("deaf", "cancellation-ends"),
        ("newest-first", "first-come"),
        ("keeps-interrupted", "interrupted-stays-out"),
        ("lends-dropped", "dropped-stays-out"),
        ("no-timer", "timeout-ends"),
        ("strands", "closing-ends-waits"),
    ],
)
def test_a_mistake_is_found(flaw, law, folder, monkeypatch, first_trace):
    monkeypatch.setenv("FLAW", flaw)
    assert first_trace(POOL, str(folder / "sound.mjs"), law, 100).verdict.law == f"pool.{law}"


@pytest.mark.matrix
@pytest.mark.parametrize("library", ["p-limit", "async-mutex", "generic-pool"])
def test_a_sound_library_passes(library, installed):
    assert_passes(installed / f"{library}.mjs", 200, 8)


def test_tarn_strands_a_waiter_and_loses_a_slot_also_without_the_harness(installed):
    results = judged(installed / "tarn.mjs", 60, ("no-idle-wait", "no-lost-slot"))
    assert [result.status for result in results[:2]] == [Status.FAILED] * 2
    ran = subprocess.run(["node", "tarn-alone.mjs"], cwd=installed, capture_output=True, text=True)
    assert set(ran.stdout.split()) == {"served", "stranded", "lost"}, ran.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("export default {", "failed to load: SyntaxError"),
        ('import "absent";', "Cannot find package 'absent'"),
        ("export const create = () => 1;", "needs `export default"),
        (SOUND + "{ create: sound.create };", "needs either use"),
        (SOUND + "{ ...sound, cancel: true };", "`cancel` means nothing; there are: .*cancels"),
        (SOUND + "{ ...sound, first_come: 'yes' };", "`first_come` must be a boolean"),
        (SOUND + "{ ...sound, use: (pool) => pool.take.a.b };", r"threw TypeError.*mine.mjs:2"),
        (SOUND + "{ ...sound, use(pool, hold) { hold(); } };", "return a promise that waits"),
        (SOUND + "{ ...sound, create: () => new Promise(() => {}) };", "never returns"),
        (
            SOUND + "{ ...sound, async use(p, hold) { p.give(await p.take().then(async (held) => "
            "(await hold(held), held))); } };",
            "in a `finally`",
        ),
    ],
)
def test_a_mistake_in_the_file_is_named(text, message, folder):
    (path := folder / "mine.mjs").write_text(text)
    with pytest.raises(InputError, match=message):
        open_target(POOL, TargetSpec(str(path)))
