"""A report as JUnit XML: a suite for each component, and a test for each law."""

from collections.abc import Callable
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from schedref.conformance.formats import files
from schedref.conformance.formats.report import NOT_JUDGED, Report, Result, Status
from schedref.conformance.views.story import with_replay
from schedref.invariants.text import printable, printable_lines

COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def write_junit(
    path: Path, report: Report, out: Path, replay_command: Callable[[Path], str], *, strict: bool
) -> None:
    root = Element("testsuites", name="schedref")
    for section in report.sections:
        suite = SubElement(root, "testsuite", name=section.component)
        if python := section.facts.get("python"):
            properties = SubElement(suite, "properties")
            SubElement(properties, "property", name="python", value=printable(python))
        for result in section.results:
            case = SubElement(suite, "testcase", classname=section.component, name=result.law.name)
            if result.status is not Status.PASSED or result.is_stale:
                tag = "failure" if result.fails_the_run(strict=strict) else "skipped"
                note = SubElement(case, tag, message=printable(_message(result, tag)))
                note.text = printable_lines(stories(result, out, replay_command))
    status, why = report.conclusion(strict=strict)
    ending = report.facts.get("error") or (report.facts.get("interrupted") and "Interrupted.")
    verdicts = [("failure", "the baseline offers more", loss) for loss in report.losses]
    if ending := ending or (status == NOT_JUDGED and why):
        verdicts.append(("error", "the target was not judged", ending))
    for tag, message, text in verdicts:
        suite = SubElement(root, "testsuite", name="schedref")
        case = SubElement(suite, "testcase", classname="schedref", name="finishes")
        SubElement(case, tag, message=message).text = printable_lines(text)
    for element in (root, *root):
        for attribute, tag in COUNTED.items():
            element.set(attribute, str(sum(1 for _ in element.iter(tag))))
    indent(root)
    files.write_text(path, f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n')


def _message(result: Result, tag: str) -> str:
    if result.is_stale:
        return result.staleness
    if result.status is not Status.FAILED:
        return f"{result.status}: {result.reason}"
    if tag == "failure":
        return result.law.meaning
    return f"failed ({result.excuse}): {result.law.meaning}"


def stories(result: Result, out: Path, replay_command: Callable[[Path], str]) -> str:
    pairs = zip(result.traces, result.trace_paths(out), strict=True)
    return "\n".join(with_replay(trace, replay_command(path)) for trace, path in pairs).rstrip()
