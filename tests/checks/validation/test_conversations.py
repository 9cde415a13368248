"""Constraints inside lists and structs, from `init` to `synth`, and keys of several columns."""

import json
import random

import pytest

from schemaops.schema.load import parse_schema


def chats(seed, count=120):
    """In OpenAI's layout, where a turn that calls a tool has no text."""
    rng = random.Random(seed)

    def turn(role, **fields):
        text = " ".join(f"w{rng.randrange(999)}" for _ in range(rng.randint(2, 30)))
        return {"role": role, "content": text} | fields

    def chat():
        turns = [turn("system")] * (rng.random() < 0.5)
        for _ in range(rng.randint(1, 3)):
            turns.append(turn("user"))
            if rng.random() < 0.3:
                calls = [{"function": {"name": rng.choice(["find", "book"])}}]
                turns += [turn("assistant", content=None, tool_calls=calls), turn("tool")]
            turns.append(turn("assistant"))
        return turns

    return [chat() for _ in range(count)]


def infer(project, rows):
    project.table("train.jsonl", {"messages": rows})
    project.cli("init", "train.jsonl", code=0)
    return project.read("schemas/train.schemaops.yaml")


@pytest.fixture(scope="module")
def inferred(tmp_path_factory):
    from tests.support import Project

    return infer(Project(tmp_path_factory.mktemp("chats")), chats(0))


@pytest.fixture
def chat_project(project, inferred):
    project.write("schemas/train.schemaops.yaml", inferred)
    return project


def test_init_writes_the_order_that_the_turns_keep(inferred):
    messages = parse_schema(inferred.encode(), "a.schemaops.yaml").schema.columns["messages"]
    order = messages.order
    assert (order.by, order.first, order.last) == ("role", ["system", "user"], ["assistant"])
    assert order.after == {
        "assistant": ["tool", "user"],
        "system": ["user"],
        "tool": ["assistant"],
        "user": ["assistant"],
    }
    assert "all(turn.content or turn.tool_calls for turn in messages)" in inferred


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_further_samples_pass(chat_project, seed):
    chat_project.table("train.jsonl", {"messages": chats(seed, 500)})
    assert not chat_project.findings("validation")


USER, ANSWER = {"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}


@pytest.mark.parametrize(
    ("turns", "rule", "words"),
    [
        ([USER | {"role": "usr"}, ANSWER], "unknown-value", "`messages[0].role`"),
        ([USER, ANSWER, USER], "wrong-order", "`user -> (end)`. It is at `messages[2]`"),
        ([ANSWER, USER], "wrong-order", "`(start) -> assistant`. It is at `messages[0]`"),
        ([USER, USER, ANSWER], "wrong-order", "`user -> user`. It is at `messages[1]`"),
        ([], "wrong-length", "holds 0 items"),
        ([USER, ANSWER | {"content": " \n"}], "blank-text", "`messages[1].content`"),
        ([USER, ANSWER | {"content": 42}], "wrong-type", "`messages[1].content`"),
        ([USER, ANSWER | {"content": ["a"]}], "wrong-type", "`messages[1].content`"),
        ([USER, ANSWER | {"content": ""}], "failed-assertion", "`messages[1]`"),
        ([USER, {"role": "assistant"}], "failed-assertion", "`messages[1]`"),
        ([USER, ANSWER | {"content": "ab" * 9999}], "wrong-length", "19,998 characters"),
    ],
)
def test_a_fault_is_one_finding_with_its_line_and_turn(chat_project, turns, rule, words):
    rows = chats(1)
    rows[70] = turns
    chat_project.table("train.jsonl", {"messages": rows})
    findings = [f for f in chat_project.check("validation").findings if f.severity != "note"]
    # To the assertion, a value of the wrong type is missing.
    (finding,) = [f for f in findings if rule != "wrong-type" or f.rule != "failed-assertion"]
    assert (finding.rule, finding.severity, finding.locations[0].line) == (rule, "error", 71)
    assert words in finding.message


def test_a_number_in_quotes_is_text(chat_project):
    chat_project.table("train.jsonl", {"messages": [[USER, ANSWER | {"content": "42"}]] * 50})
    assert not [f for f in chat_project.findings("validation") if f.rule != "duplicate-rows"]


def test_sampling_copies_what_strict_refuses(chat_project):
    chat_project.table("train.jsonl", {"id": [1], "messages": [[USER, ANSWER | {"content": 42}]]})
    for output in ("out.csv", "out.tsv"):
        chat_project.cli(
            "sample", "train.jsonl", "-o", output, "--share", "100%", "--key", "id", code=0
        )
        assert "42" in chat_project.read(output) and chat_project.read(output).isascii()


def test_a_patch_clears_the_findings_and_the_diff_names_the_steps(chat_project):
    faults = [[USER, USER, ANSWER], [USER], [], [USER, ANSWER | {"content": " "}]]
    rows = [*chats(1), *faults, [USER, ANSWER | {"content": 1}]]
    chat_project.table("train.jsonl", {"messages": rows})
    chat_project.commit()
    chat_project.cli("propose", "--all", "--write")
    assert not chat_project.findings("validation")
    diff = " ".join(chat_project.cli("diff", "HEAD").stdout.split())
    assert "user -> (end)" in diff and "user -> user" in diff and "not_blank" in diff


@pytest.mark.parametrize("suffix", ["jsonl", "parquet", "csv"])
def test_synthetic_conversations_pass(project, inferred, suffix):
    more = "  long: len(messages) > 2 and messages[0].role == 'user'\n  few: count() < 999\n"
    project.write("schemas/a.schemaops.yaml", (inferred + more).replace("jsonl", suffix))
    made = project.cli("synth", "schemas/a.schemaops.yaml", "-o", f"train.{suffix}", code=0)
    assert "totals" in made.stdout + made.stderr
    assert not [f for f in project.findings("validation") if f.severity == "error"]


@pytest.mark.parametrize("target", ["jsonschema", "odcs", "markdown"])
def test_exports_keep_the_order_or_say_that_they_drop_it(chat_project, target):
    exported = chat_project.cli("export", "schemas/train.schemaops.yaml", "--to", target, code=0)
    assert "order" in exported.stdout and "blank" in exported.stdout


def test_items_in_no_order_get_none(project):
    rng = random.Random(0)
    rows = [[{"kind": rng.choice("aaabbc")} for _ in range(rng.randrange(6))] for _ in range(300)]
    schema = infer(project, rows)
    assert "enum" in schema and "order" not in schema and "min_length" not in schema


def test_text_that_few_rows_share_stays_out_of_the_schema(project):
    project.write(".gitignore", "*.jsonl")
    rows = chats(0, 300)
    rows[0] = [USER | {"role": "Ada Byron"}] * 30
    schema = infer(project, rows)
    assert "order" in schema and "Ada" not in schema
    assert "Ada" not in project.cli("check", "--format", "json").stdout


def test_an_order_of_plain_strings(project):
    project.table("train.jsonl", {"tags": [["B", "I", "O"], ["O", "I"], None]})
    order, items = {"after": {"O": ["O", "B"]}}, {"type": "string", "enum": ["B", "I", "O"]}
    tags = {"type": "list", "nullable": True, "order": order, "items": items}
    project.schema({"tags": tags}, {"training": "train.jsonl"})
    (finding,) = project.findings("validation")
    assert (finding.values, finding.locations[0].line) == (["O -> I"], 2)


def test_an_order_that_cannot_work_is_refused(chat_project, inferred):
    chat_project.write("schemas/train.schemaops.yaml", inferred.replace("by: role", "by: rol"))
    refused = chat_project.cli("check", code=2)
    assert "Did you mean" in refused.stdout + refused.stderr


def test_unique_takes_any_columns(project):
    project.table("train.csv", {"day": [1, 1, 2, 1], "store": list("abaa"), "n": range(4)})
    project.schema({"day": "integer", "store": "string", "n": "integer"}, unique=[["day", "store"]])
    (finding,) = project.findings("validation")
    assert (finding.rule, finding.columns) == ("duplicate-key", ["day", "store"])
    assert [place.line for place in finding.locations] == [5]
    project.commit()
    project.cli("propose", "--all", "--write")
    assert not project.findings("validation")
    changes = json.loads(project.cli("diff", "HEAD", "--format", "json").stdout)["changes"]
    assert [change["rule"] for change in changes] == ["constraint-loosened"]


def test_dropping_one_key_leaves_the_others_readable(project):
    project.table("train.csv", {"a": [1, 1], "b": [1, 1], "c": [1, 2]})
    path = "data.schemaops.yaml"
    columns = "".join(f"  {name}: {{type: integer}}\n" for name in "abc")
    start = f"schemaops: 1\nsnapshots: {{training: train.csv}}\ncolumns:\n{columns}"
    project.write(path, f"{start}unique:\n  - [a, b]\n  - [a, c]\n")
    project.cli("propose", "--all", "--write")
    assert "- [a, c]" in project.read(path)


def test_short_single_exchanges_allow_longer_chats_but_no_second_answer(project):
    rows = [[USER | {"content": f"Hi {n}"}, ANSWER | {"content": f"Bye {n}"}] for n in range(60)]
    infer(project, rows)
    rows += [[USER, ANSWER, USER | {"content": "word " * 1000}, ANSWER], [USER, ANSWER, ANSWER]]
    project.table("train.jsonl", {"messages": rows})
    [finding] = project.findings("validation")
    assert (finding.rule, [at.line for at in finding.locations]) == ("wrong-order", [62])
