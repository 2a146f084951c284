import io
import sys

from schedref.cli import _output


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_name_on_the_progress_line_stays_text(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with _output.progress("[red]mine\x1b]0;title\x07") as update:
        update("half\x1b[2J")
    shown = terminal.getvalue()
    assert "[red]mine" in shown
    assert "half" in shown
    assert "\x1b]0;" not in shown
    assert "\x1b[2J" not in shown
