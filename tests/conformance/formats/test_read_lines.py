import gzip

import pytest

from schedref.conformance.errors import InputError
from schedref.conformance.formats import files

LINES = ["", "a", "bcd", "", "", "efghijk", "lm", ""]


@pytest.mark.parametrize("block", range(1, 8))
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_lines_are_whole_wherever_a_block_ends(tmp_path, monkeypatch, block, pack):
    monkeypatch.setattr(files, "BLOCK", block)
    (path := tmp_path / "log").write_bytes(pack("".join(f"{one}\r\n" for one in LINES).encode()))
    assert list(files.read_lines(path, 8, 100, len(LINES))) == LINES
    with pytest.raises(InputError, match="line 6: longer than the limit of 7 characters"):
        list(files.read_lines(path, 7, 100))
    with pytest.raises(InputError, match="past the limit of 7 lines"):
        list(files.read_lines(path, 8, 100, 7))
