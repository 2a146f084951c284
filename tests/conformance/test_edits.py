import subprocess
import sys

import pytest

from schedref.conformance.edits import Edit, EditError, edited_python, edited_tree, has_fitted

SOURCE = """
class Counter:
    def count(self, limit):
        seen = []
        while len(seen) < limit:
            seen.append("a")
            if limit == 2:
                seen.append("b")
        return "".join(seen)
"""


def counted(*edits):
    names = {}
    exec(compile(edited_tree(SOURCE, edits), "counter.py", "exec"), names)
    return names["Counter"]().count(2)


def edit(statement, **change):
    return Edit("counter", "Counter.count", statement, **change)


@pytest.mark.parametrize(
    ("edits", "result"),
    [
        ([], "ab"),
        ([edit("call append #2", code="pass")], "aa"),
        ([edit("call append #1", code="seen.append('c')\nOLD")], "cab"),
        ([edit("if limit", condition="not OLD")], "aa"),
        ([edit("while", swap=("<", "<="))], "abab"),
        ([edit("while", swap=("<", "<=")), edit("call #2", code="pass")], "aaa"),
        ([edit("call #1", code="OLD\nseen.append('c')"), edit("call #2", swap=("b", "d"))], "acd"),
    ],
)
def test_an_edit_changes_the_statement_that_it_names(edits, result):
    assert counted(*edits) == result


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        (edit("call append", code="pass"), "its lines: 6, 8"),
        (edit("call append #3", code="pass"), "its lines: 6, 8"),
        (edit("while append", code="pass"), "its lines: none"),
        (edit("append", code="pass"), "starts with none of"),
        (edit("return", condition="False"), "has no condition"),
        (edit("return", swap=("+", "-")), "has no '\\+'"),
        (edit("return"), "give one of"),
        (Edit("counter", "Counter.other", "return", code="pass"), "there is no other"),
    ],
)
def test_an_edit_that_does_not_fit_is_refused(wrong, cause):
    with pytest.raises(EditError, match=cause):
        counted(wrong)


def test_an_edited_interpreter_leaves_the_library_as_it_was(tmp_path):
    (tmp_path / "counter.py").write_text(SOURCE)
    edited = edited_python(sys.executable, [edit("if", condition="False")], tmp_path / "it's here")
    program = "import counter; print(counter.Counter().count(2))"
    printed = [
        subprocess.check_output([python, "-c", program], cwd=tmp_path, text=True).strip()
        for python in (sys.executable, edited, sys.executable)
    ]
    assert printed == ["ab", "aa", "ab"]


def test_a_stand_in_adds_to_another_and_leaves_out_the_groups_that_do_not_fit(tmp_path):
    (tmp_path / "counter.py").write_text(SOURCE)
    inner = edited_python(sys.executable, [edit("call #2", swap=("b", "c"))], tmp_path / "inner")
    half_fitting = [edit("call #1", code="pass"), edit("call #2", swap=("b", "x"))]
    groups = [half_fitting, [edit("call #2", swap=("c", "d"))]]
    outer = edited_python(inner, [], tmp_path / "outer", groups)
    program = "import counter; print(counter.Counter().count(2))"
    assert subprocess.check_output([outer, "-c", program], cwd=tmp_path, text=True) == "ad\n"
    assert [has_fitted(outer.parent, group) for group in (0, 1)] == [False, True]
