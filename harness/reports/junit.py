"""junit.xml: a test for each target's search, and one for each finding."""

import re
from xml.etree import ElementTree

from ..campaign.record import State
from ..findings.message import failure_message

_NOT_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def render(state: State) -> str:
    suite = ElementTree.Element("testsuite", name="kerneldiff", time=f"{state.runs[-1].seconds:.3f}")

    def add(target: str, name: str, result: str | None, message: str, text: str = "") -> None:
        test = ElementTree.SubElement(suite, "testcase", classname=target, name=name)
        if result:
            ElementTree.SubElement(test, result, message=message).text = text

    for record in state.current:
        if record.error:
            add(record.name, "search", "error", "could not test", record.error)
        elif record.pending:
            add(
                record.name, "search", "failure", "a failure was seen, and the run ended before it was shrunk"
            )
        else:
            add(record.name, "search", "skipped" if record.skipped else None, record.skipped or "")
        for finding in record.findings.values():
            result = {"failing": "failure", "known": "skipped", "fixed": None}[finding.status]
            add(
                record.name,
                finding.id,
                result,
                finding.kind,
                failure_message(record.name, finding, record.defect),
            )
    suite.set("tests", str(len(suite)))
    for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
    root = ElementTree.Element("testsuites")
    root.append(suite)
    ElementTree.indent(root)
    return _NOT_XML.sub(
        "\ufffd", f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
    )
