import pytest

from schedref.engine._yaml import YamlError
from schedref.simulation.cluster.documents import read_values


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "f").write_text(text)
        return read_values(tmp_path / "f")

    return read


def test_reads_every_document_that_is_not_empty_with_its_lines(read):
    first, second = read("# title\n---\na: 1\n\nb: 2026-01-02\n---\n---\n- x\n")
    assert (first, second) == ({"a": 1, "b": "2026-01-02"}, ["x"])
    assert (first.line, first.lines) == (3, {"a": 3, "b": 5})


def test_own_keys_win_over_merged_ones(read):
    [document] = read("x: &x {a: 1, b: 1, c: 1}\ny: {a: 2, <<: *x, b: 3, <<: {d: 4}}")
    assert document["y"] == {"a": 2, "b": 3, "c": 1, "d": 4}


def test_scalars_are_read_by_version_1_1(read):
    values = read("[no, 010, 1e3, 0o10, 1_000, ~, True, '1', !!str 2]")
    assert values == [[False, 8, "1e3", "0o10", 1000, None, True, "1", "2"]]


def test_the_deepest_file_allowed_is_read(read):
    text = "{'a': " * 100 + "1" + "}" * 100
    assert str(read(text)) == f"[{text}]"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: !!python/name:os.getcwd", "could not determine a constructor"),
        ("a: !!int x", "not a valid int"),
        ("a: " + "9" * 5000, "not a valid int"),
        ("a: !!map x", "expected a mapping"),
        ("a: {<<: 1}", "takes a mapping"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_value_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(YamlError, match=f"f: line 1, .*{cause}"):
        read(text)
