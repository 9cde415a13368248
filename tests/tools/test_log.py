"""A dataset across commits."""

import json
import random
from html.parser import HTMLParser

from checks.history.test_unusual_change import COLUMNS, batch, changes, commit, write


def log(project, *arguments):
    return json.loads(project.cli("log", "--format", "json", *arguments, code=0).stdout)


def series(timeline, statistic, column=None):
    (found,) = (
        s for s in timeline["series"] if (s["statistic"], s["column"]) == (statistic, column)
    )
    return found


def head(project):
    return project.git("rev-parse", "HEAD").strip()


def test_a_commit_broke_exactly_if_the_hook_would_have_blocked_it(project):
    commit(project, batch(0))
    blocked = {head(project): []}
    for seed, scale in enumerate([1, 1, 1, 100, 1, 1], 1):
        messages = [finding.message for finding in changes(project, batch(seed, 100 + seed, scale))]
        project.commit()
        blocked[head(project)] = messages
    (timeline,) = log(project)["timelines"]
    assert {c["id"]: [b["message"] for b in c["breaks"]] for c in timeline["commits"]} == blocked
    assert series(timeline, "rows")["values"] == list(range(100, 107))
    assert series(timeline, "median", "rate")["broke_at"] == [[*blocked][4]]
    assert not series(timeline, "median", "visits")["moved"]

    # Fewer commits are still judged by all that came before them.
    (short,) = log(project, "data:training", "-n", 3, "--no-cache")["timelines"]
    assert short["commits"] == timeline["commits"][-3:]
    assert log(project)["timelines"] == [timeline]
    text = project.cli("log", code=0).stdout
    assert "`rate` median  ▁▁▁▁█▁▁" in text
    assert "visits" not in text


def test_data_may_be_older_than_its_schema_and_a_version_unreadable(project):
    for content in (batch(0), None, batch(1, 120)):
        write(project, content) if content else project.write("train.csv", b'a,a\n"')
        project.commit()
    project.schema(COLUMNS, {"training": "../train.csv", "test": "absent.csv"}, name="schemas/data")
    result = log(project)
    (timeline,) = result["timelines"]
    assert series(timeline, "rows")["values"] == [100, None, 120]
    assert [len(c["unchecked"]) for c in timeline["commits"]] == [0, 1, 1]
    assert "`schemas/absent.csv`" in result["notes"][0]
    for format_ in ("text", "html"):
        assert "cannot be read" in project.cli("log", "--format", format_, code=0).stdout


def test_a_metric_breaks_at_the_first_commit_past_its_limit(project):
    columns = {n: {"type": "integer", "role": n} for n in ("label", "prediction")}
    model = {
        "task": "binary",
        "metrics": {"accuracy": {"minimum": 0.85}},
        "budgets": [{"file": "run.json", "limits": {"seconds": {"max_increase": "50%"}}}],
    }
    project.schema(columns, {"test": "test.csv"}, model=model)
    labels, commits = random.Random(0).choices([0, 1], k=100), []
    for wrong, seconds in [(5, 10), (10, 11), (20, 12), (25, 30)]:
        predictions = [label ^ (row < wrong) for row, label in enumerate(labels)]
        project.table("test.csv", {"label": labels, "prediction": predictions})
        project.write("run.json", json.dumps({"seconds": seconds}))
        project.commit()
        commits.append(head(project))
    data, run = log(project)["timelines"]
    assert series(data, "accuracy")["values"] == [0.95, 0.9, 0.8, 0.75]
    assert series(data, "accuracy")["broke_at"] == [commits[2]]
    assert series(run, "seconds")["values"] == [10, 11, 12, 30]
    assert series(run, "seconds")["broke_at"] == [commits[3]]
    assert series(log(project, "-n", 1)["timelines"][0], "accuracy")["broke_at"] == []


def test_a_sensitive_column_shows_only_its_nulls(project):
    columns = COLUMNS | {"visits": {"type": "integer", "sensitive": True}}
    commit(
        project,
        *([row | {"visits": 731_000 + n} for row in batch(n)] for n in range(2)),
        columns=columns,
    )
    (timeline,) = log(project)["timelines"]
    assert [s["statistic"] for s in timeline["series"] if s["column"] == "visits"] == ["nulls"]
    cached = b"".join(path.read_bytes() for path in (project.root / ".git/schemaops").iterdir())
    assert b"731000" not in cached


def test_names_and_subjects_stay_text(project):
    name = "<b id=x>\x1b[31m"
    project.schema({name: "integer"})
    project.table("train.csv", {name: range(20)})
    project.git("add", "-A")
    project.git("commit", "-qm", "<i id=x>\x1b[2J")
    assert "\x1b" not in project.cli("log", "--all", code=0).stdout
    page, tags = project.cli("log", "--all", "--format", "html", code=0).stdout, []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(page)
    assert "&lt;b id=x&gt;" in page and "&lt;i id=x&gt;" in page
    assert not [tag for tag, keys in tags if tag == "script" or {"id", "src", "href"} & {*keys}]


def test_a_wrong_name_is_an_error(project):
    commit(project, batch(0))
    assert "Did you mean `data`?" in project.cli("log", "date", code=2).stderr
    assert "no snapshot `test`" in project.cli("log", "data:test", code=2).stderr
