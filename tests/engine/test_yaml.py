import pytest

from schedref.engine import _yaml
from schedref.engine._yaml import BYTES_MAX, YamlError, line_of, read_documents

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "f").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_documents(tmp_path / "f")

    return read


def test_an_alias_is_the_latest_anchor_of_its_name(read):
    [document] = read("[&x a, &x b, &y c, *x, &x [&x d], *x]")
    assert [document.value[at].value for at in (3, 5)] == ["b", "d"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(read, encoding, line_end):
    [document] = read(f"a: é{line_end}b: 2{line_end}".encode(encoding))
    pairs = [(line_of(key), key.value, value.value) for key, value in document.value]
    assert pairs == [(1, "a", "é"), (2, "b", "2")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (BOMB, "counting aliases"),
        ("[" * 101, "nested deeper"),
        ("[" * 100_000, "nest"),
        ("a: &a [*a]", "inside its own anchor"),
        ("a: 1\na: 2", "line 2, column 1: the key 'a' already stands on line 1"),
        ("a:\n\tb: 1", "not tabs"),
        ("```yaml\na: 1\n```", "line 1 is a Markdown fence"),
        ("a:\xa01\nb: 2", "line 1 has a no-break space"),
        ("a: {{ value }}", "template"),
        ("a: &a 1\n---\nb: *a", "before or inside its own anchor"),
        (b"a: \xe9\n", "UTF-8"),
        (b" " * (BYTES_MAX + 1), "larger than"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_bad_input_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(YamlError, match=f"/f: .*{cause}"):
        read(content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(YamlError, match="absent: cannot read it"):
        read_documents(tmp_path / "absent")


def test_the_limits_are_those_of_the_manual(read):
    assert (BYTES_MAX, _yaml.VALUES_MAX) == (16 * 2**20, 500_000)
    assert read("[" * 100 + "]" * 100) and read("{a: " * 100 + "b" + "}" * 100)
    with pytest.raises(YamlError, match="nested deeper than the limit of 100"):
        read("{a: " * 101 + "b" + "}" * 101)


def test_a_file_may_have_exactly_as_much_as_the_limits(read, monkeypatch):
    monkeypatch.setattr(_yaml, "VALUES_MAX", 8)
    monkeypatch.setattr(_yaml, "BYTES_MAX", 25)
    assert read("[z, &x [a, b], *x]".ljust(25))
    with pytest.raises(YamlError, match="limit of 8 values"):
        read("[y, z, &x [a, b], *x]")
    with pytest.raises(YamlError, match="larger than"):
        read("a".ljust(26))


def test_a_mapping_may_merge_in_several_others(read):
    [document] = read("{<<: {a: 1}, <<: {b: 2}}")
    assert len(document.value) == 2


def test_a_hint_comes_only_where_it_applies(read):
    with pytest.raises(YamlError, match=r"already stands on line 1$"):
        read("a: 1 # a no-break\xa0space\na: 2")


def test_an_anchor_is_not_its_earlier_namesake_from_inside(read):
    with pytest.raises(YamlError, match="inside its own anchor"):
        read("[&x a, &x [*x]]")
