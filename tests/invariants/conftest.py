import pytest

from schedref.invariants.proving.symbolic import paths


@pytest.fixture
def counterexample():
    """Gives values for which `claim(path)` is false, or None if it is true on every path."""

    def find(claim):
        found = []
        for _ in paths(lambda path: found.append(path.refute(claim(path)))):
            if found[-1] is not None:
                break
        return found[-1]

    return find
