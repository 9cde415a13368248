"""JUnit XML: a suite for each dataset, and a case for each finding."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from schemaops.core.text import inert
from schemaops.findings import Finding, Result
from schemaops.reports import Style

_CODE = "source code"
_OUTCOMES = {"failure": "failures", "error": "errors", "skipped": "skipped"}


def render(result: Result, style: Style) -> str:
    root = Element("testsuites", name="schemaops")
    suites: dict[str, Element] = {}

    def suite(name: str) -> Element:
        if name not in suites:
            suites[name] = SubElement(root, "testsuite", name=inert(name))
        return suites[name]

    def case(owner: str, name: str) -> Element:
        classname = inert(f"schemaops.{owner}")
        return SubElement(suite(owner), "testcase", name=inert(name), classname=classname)

    failing = set(map(id, result.failing(style.strict)))
    for finding in result.findings:
        if finding.status != "fixed":
            element = case(finding.dataset or _CODE, _name(finding))
            lines = [finding.message, finding.hint, *finding.locations, finding.schema]
            if id(finding) in failing:
                message = inert(finding.message)
                body = SubElement(element, "failure", message=message, type=inert(finding.rule))
            else:
                body = SubElement(element, "system-out")
            body.text = "\n".join(inert(str(line)) for line in lines if line)
    for number, item in enumerate(result.unchecked, 1):
        element = case(item.dataset or "repository", f"not checked #{number}")
        message = inert(f"{item.location}: {item.message}" if item.location else item.message)
        SubElement(element, "skipped" if item.cause == "skipped" else "error", message=message)
    checked = [info.name for info in result.datasets] + ([_CODE] if result.source_files else [])
    for name in checked:
        if name not in suites:
            case(name, "all checks")
    for element in (root, *root):
        element.set("tests", str(len(element.findall(".//testcase"))))
        for tag, attribute in _OUTCOMES.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, "unicode")}\n'


def _name(finding: Finding) -> str:
    # CI systems follow a test by its name, so that must be unique and stay the same.
    words = [finding.rule, finding.snapshot, *finding.columns[:3], f"[{finding.fingerprint[:8]}]"]
    return " ".join(filter(None, words))
