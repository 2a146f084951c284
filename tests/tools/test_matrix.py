from importlib import import_module
from pathlib import Path

import pytest
from attrs import evolve

from schedref.conformance import catalogue


@pytest.fixture
def matrix(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    return import_module("tools.matrix")


def test_the_pages_match_the_catalogue(matrix):
    for path, text in matrix._findings.pages().items():
        assert matrix._findings.HEADLINE.search(text)
        assert matrix._findings.OTHERS.search(text)
        assert path.read_text() == text, "run: python -m tools.matrix page"


def test_replay_is_held_against_an_entrys_releases(matrix):
    defect = catalogue.defect("delay/slow-loop")
    [symptom] = defect.symptoms

    def problems(entry, *shown):
        releases = ("2.53.0", "2.54.1", "2.55.1", "2.56.1")
        seen = {release: {symptom: release in shown} for release in releases}
        return list(matrix.disagreements(entry, seen))

    assert problems(defect, "2.54.1") == []
    assert problems(defect, "2.53.0", "2.54.1", "2.56.1")[0].endswith("says 2.53-2.54, 2.56")
    assert "mended_in '2.55'" in problems(evolve(defect, mended_in=""), "2.54.1")[0]
