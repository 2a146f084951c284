"""Whatever is done to a log, the audit gives a report."""

import json
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from schedref.audit import page, text
from schedref.audit.outcome import audit
from schedref.conformance.formats import trace
from schedref.conformance.views.story import tell

LINES = [
    line
    for log in sorted(Path(__file__).with_name("logs").glob("*-2.46.log"))
    for line in log.read_text().splitlines()
    if line.startswith(("20", "upscaling", "Assertion"))
]
CHANGES = [line for line in LINES if "Update instance" in line]
ODDITIES = [
    *("0001-01-01 00:00:00", "9999-12-31 23:59:59", "2025-02-30 25:00:00", "2025-06-15 19:00:00"),
    *("...", "{", '{"log": 1}', '{"asctime": []}', "\x1b[", "\ud800", "\0", "9" * 50, "\u0663"),
    *("TERMINATED", "->", "(id=", "headgroup", "timeout=0s", "Instance a(QUEUED) is stuck in"),
]


@st.composite
def damaged_lines(draw):
    line = draw(st.sampled_from(LINES))
    start, length = draw(st.sampled_from([0, 24, 50, 70, 130])), draw(st.sampled_from([0, 19, 500]))
    return (
        line[:start]
        + draw(st.sampled_from(ODDITIES) | st.text(max_size=5))
        + line[start + length :]
    )


def serve(lines):
    done = audit(lines, "log")
    assert all(line.isprintable() for line in text.tell(done, Path("out")).split("\n"))
    assert "<svg" in page.render(done)
    for result in done.report.results:
        for found in result.traces:
            assert trace.from_plain(json.loads(trace.dumps(found))) == found
            assert tell(found)
    return done


@settings(max_examples=60)
@given(st.lists(st.sampled_from(LINES) | damaged_lines(), max_size=25), st.sampled_from(CHANGES))
def test_any_mixture_of_damaged_lines(lines, change):
    """With one whole transition, and a clock that mostly goes forward, nothing may be refused."""
    ticks = [f"2030-01-01 00:00:{second:02},000 INFO x.py:1 -- tick" for second in range(30)]
    [section] = serve([change, *lines, *ticks]).report.sections
    assert section.facts["transitions"] >= 1
    assert section.facts["lines"] == len(lines) + len(ticks) + 1
