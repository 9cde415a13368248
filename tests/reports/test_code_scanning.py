"""GitHub's code scanning opens an alert for every result in a SARIF file."""

import json

from run.pull_requests import start, write_data


def test_waived_and_ignored_findings_open_no_alert(project):
    start(project, plans=["student"])
    project.write("a.py", "import random\nrandom.random()  # schemaops: ignore[unseeded-random]\n")
    project.cli("waive", "--only=validation", code=0)
    write_data(project, plans=["student"], ages=[-1])
    (run,) = json.loads(project.cli("check", "--format=sarif", code=1).stdout)["runs"]
    assert [result["ruleId"] for result in run["results"]] == ["out-of-range"]
