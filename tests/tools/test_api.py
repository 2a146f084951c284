from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_reference_is_current(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from tools import api

    assert api.page() == (ROOT / "docs" / "api.md").read_text(), "run `make specs`"
