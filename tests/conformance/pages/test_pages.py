import json
import random
import re
from contextlib import closing
from html.parser import HTMLParser
from pathlib import Path

import pytest
from attrs import evolve

from schedref.conformance import picture, registry
from schedref.conformance.case import Choices
from schedref.conformance.formats.trace import Step, read_trace, scenario_paths, write_trace
from schedref.conformance.pages import charts, shell
from schedref.conformance.pages.strips import Piece, Strip, strips
from schedref.conformance.pages.trace import STEPS_MAX, trace_page
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.running.run import GeneratedRun, walk

SPECS = Path(__file__).parents[3] / "specs"
SLOW_LOOP = SPECS / "delay/scenarios/slow-loop.json"
LEFTOVER = SPECS / "coordinator/scenarios/leftover-to-all.json"
MARKUP = "</template></script><img src=x onerror=\"document.title='x'\">{{ 1 }}"


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def all(self, name):
        return [attributes for tag, attributes in self.elements if tag == name]


def with_markup_for_names():
    path = Path("names.json")
    text = LEFTOVER.read_text().replace('"B"', json.dumps(MARKUP))
    path.write_text(json.dumps(json.loads(text) | {"title": MARKUP, "target": MARKUP + "\u202e"}))
    return path


def test_names_stay_text(schedref):
    schedref("show", with_markup_for_names(), "--html", "page.html")
    page = Parsed(Path("page.html").read_text())
    assert (page.all("img"), len(page.all("script"))) == ([], 1)
    assert f"{MARKUP} holds" in page.text
    assert "\u202e" not in page.text


def test_blocks_and_charts_keep_text_as_text():
    blocks = [
        shell.section(MARKUP, shell.facts({MARKUP: MARKUP}), shell.table([MARKUP], [[MARKUP]])),
        shell.paragraph(MARKUP, shell.badge(MARKUP, "bad")),
        charts.lines(MARKUP, {MARKUP: [(0, 1)]}),
        charts.bars(MARKUP, {MARKUP: {MARKUP: 1}}),
        charts.timeline(MARKUP, {MARKUP: [charts.Span(0, 1, label=MARKUP)]}),
    ]
    page = Parsed(shell.page(MARKUP, *blocks, MARKUP, subtitle=MARKUP))
    assert page.all("img") == page.all("script") == []
    assert [svg["aria-label"] for svg in page.all("svg")] == [MARKUP] * 3


def test_charts_are_to_scale_and_may_be_empty():
    one, three = (
        float(bar["width"]) for bar in Parsed(charts.bars("", {"a": 1, "b": 3})).all("rect")
    )
    assert three == pytest.approx(3 * one, abs=0.5)
    for chart in (charts.lines, charts.bars, charts.timeline):
        assert Parsed(chart("nothing", {})).all("svg")


def test_a_long_line_is_thinned_but_keeps_its_spike():
    points = [(x, 100 if x == 4321 else x % 2) for x in range(20_000)]
    (drawn,) = Parsed(charts.lines("", {"a": points})).all("polyline")
    heights = [float(point.split(",")[1]) for point in drawn["points"].split()]
    assert (len(heights) < 3000, min(heights)) == (True, 12)


def test_a_wrong_row_is_never_among_those_left_out():
    rows = [Strip(f"row {n}.", [Piece(1, "blue")], 1, is_wrong=n == 99) for n in range(100)]
    assert "row 99." in strips("", rows)
    assert "and 84 more" in strips("", rows)


@pytest.mark.parametrize("name", registry.component_names())
def test_every_step_of_any_trace_has_a_picture(name):
    component = registry.component(name)
    traces = [read_trace(path) for path in scenario_paths(component)]
    for index, fault in enumerate(registry.faults(component)):
        with closing(open_target(component, TargetSpec(f"fault:{fault}"))) as target:
            run = walk(component, target, 0, index)
        traces.append(run.trace(next(iter(run.findings.values()), None)))
    drawn = 0
    for trace in traces:
        page = trace_page(evolve(trace, steps=trace.steps if trace.verdict else trace.steps[:20]))
        assert 'id="stale"' not in page, trace.title
        assert not re.search(r'(width|height)="(-|nan|inf)', page)
        drawn += "<svg" in page.rpartition("<template>")[2]
    assert drawn > len(traces) * 0.7


def test_an_edited_trace_is_not_taken_at_its_word():
    trace = read_trace(SLOW_LOOP)
    page = trace_page(evolve(trace, config=evolve(trace.config, upscale_delay_ms=60_000)))
    assert 'id="stale"' in page
    assert 'class="breach"' not in page


def test_a_step_without_a_reply_follows_the_model():
    trace = read_trace(SLOW_LOOP)
    steps = tuple(Step(step.command) for step in trace.steps)
    page = Parsed(trace_page(evolve(trace, steps=steps, verdict=None)))
    assert "The trace has no reply here" in page.text
    assert "1 → 2" in page.text


def test_a_component_with_no_picture_lists_its_fields():
    stranger = evolve(registry.component("delay"), name="stranger", picture_at=None)
    assert picture.picture_of(stranger).facts(read_trace(SLOW_LOOP).config)["replicas"] == "1"


def test_show_never_writes_over_its_trace_nor_half_a_page(schedref):
    trace = read_trace(SLOW_LOOP)
    write_trace(Path("t.json"), evolve(trace, steps=trace.steps * STEPS_MAX))
    assert "their own path" in schedref("show", "t.json", "--html", "./t.json").output
    assert "5,000 steps at most" in schedref("show", "t.json", "--html", "t.html").output
    assert [path.name for path in Path().iterdir()] == ["t.json"]


def test_check_writes_an_index_whose_links_lead_to_pages(schedref):
    schedref("check", "--target", "fault:leftover-to-all", "--cases", 0, "--out", "out")
    index = Parsed(Path("out/index.html").read_text())
    links = {link["href"] for link in index.all("a")}
    assert links == {path.stem + ".html" for path in Path("out").glob("*.json")} != set()
    assert all("<template>" in Path("out", link).read_text() for link in links)
    assert all(law.meaning in index.text for law in registry.component("coordinator").laws)


def test_another_index_is_left_alone(schedref):
    Path("index.html").write_text("mine")
    schedref("check", "delay", "--cases", 1, "--out", ".")
    assert Path("index.html").read_text() == "mine"
    assert "delay.never-early" in Path("schedref-index.html").read_text()


@pytest.mark.browser
def test_the_page_opens_at_the_breach_and_steps_by_keyboard(schedref, browser):
    schedref("show", SLOW_LOOP, "--html", "page.html")
    browser.open(Path("page.html"))
    assert "delay.granted-on-time" in browser.text("#frame .breach")
    assert (browser.text(".expected"), browser.text(".actual")) == ("2 replicas", "1 replica")
    keys = ["ArrowLeft", "k", "ArrowLeft", "j", "b", "ArrowRight", "Home", "End"]
    for key, step in zip(keys, [1, 0, 0, 1, 2, 2, 0, 2], strict=True):
        browser.press(key)
        assert browser.text("#position") == f"{step} of 2"
        assert (browser.text("#frame .breach") is not None) == (step == 2)
    browser.value("document.querySelectorAll('#steps li')[1].click()")
    assert "has lasted 0 s of 30 s" in browser.text("#frame .changes")
    browser.assert_quiet()


@pytest.mark.browser
def test_names_stay_text_in_the_browser(schedref, browser):
    schedref("show", with_markup_for_names(), "--html", "page.html")
    browser.open(Path("page.html"))
    assert browser.value("[document.title, document.images.length]") == [MARKUP, 0]
    assert MARKUP in browser.text("#frame .actual")
    browser.assert_quiet()


@pytest.mark.browser
@pytest.mark.parametrize("name", registry.component_names())
def test_a_thousand_steps_stay_usable(name, browser, tmp_path):
    component = registry.component(name)
    with closing(open_target(component, TargetSpec("model"))) as target:
        run = GeneratedRun(component, target, Choices(random.Random(1).randint), ())
        for _ in range(1000):
            run.advance()
    path = tmp_path / "page.html"
    path.write_text(trace_page(run.trace()))
    assert path.stat().st_size < 16 * 2**20
    browser.open(path, "#700")
    for key, step in (("ArrowRight", 701), ("End", 1000)):
        browser.press(key)
        assert browser.text("#position") == f"{step} of 1000"
        assert browser.value(
            """(() => {
              const step = document.querySelector("[aria-current]");
              const {x, y} = step.getBoundingClientRect();
              return step.contains(document.elementFromPoint(x + 9, y + 9));
            })()"""
        )
    assert browser.value("document.querySelectorAll('#frame *').length") < 2000
    assert browser.value("document.documentElement.scrollWidth <= innerWidth")
    browser.assert_quiet()
