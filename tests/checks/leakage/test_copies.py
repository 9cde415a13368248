import contextlib
import hashlib
import json
import os
import random
import shutil
import string
import unicodedata
from datetime import date
from functools import partial

import numpy as np
import pyarrow as pa
import pytest

from schemaops.checks import sample
from schemaops.checks.leakage.copies import text as text_search
from schemaops.checks.leakage.copies.text_shingles import shingled
from schemaops.checks.leakage.duplicates import contaminated_rows
from schemaops.data.readers import chunks
from schemaops.git.cache import Cache, Inputs
from schemaops.run.judge import open_dataset
from schemaops.run.options import Options
from schemaops.schema.load import parse_schema

ALPHABETS = {
    "latin": string.ascii_lowercase,
    "german": "abdeghilnrstäöüß",
    "turkish": "abcçdegğ\u0131iklmnoöşuü",
    "cyrillic": "абвгдежзиклмнопрстуя",
    "korean": "가나다라마바사한국어글",
    "chinese": "".join(map(chr, range(0x4E00, 0x4F00))),
    "thai": "กขคงจชดตถทนบปผพมยรลวสหอาเแ",
}
BENCHMARK = {"training": "train.jsonl", "bench": {"path": "bench.jsonl", "kind": "held_out"}}
MESSAGES = {
    "type": "list",
    "items": {"type": "struct", "columns": {k: {"type": "string"} for k in ("role", "content")}},
}


def texts(count, words=30, script="latin", seed=0):
    rng, space = random.Random(f"{seed} {words}"), "" if script in ("chinese", "thai") else " "
    sizes = (1, 3) if script == "chinese" else (3, 9)
    letters = ALPHABETS[script]
    return [
        space.join("".join(rng.choices(letters, k=rng.randint(*sizes))) for _ in range(words))
        for _ in range(count)
    ]


def chat(*contents):
    return [{"role": "user", "content": content} for content in contents]


def told(findings):
    return [(f.rule, f.severity, f.count) for f in findings]


def split(project, training, test, columns=None, suffix="jsonl"):
    """Return all leakage findings. A list stands for a table of the one column `text`."""
    for name, table in (("train", training), ("test", test)):
        project.table(f"{name}.{suffix}", {"text": table} if isinstance(table, list) else table)
    snapshots = {"training": f"train.{suffix}", "test": f"test.{suffix}"}
    project.schema(columns or {"text": "string"}, snapshots)
    result = project.check("leakage")
    assert not result.unchecked
    return result.findings


def ask(project, function):
    with contextlib.chdir(project.root):
        inputs = Inputs(project.tree(), Cache(None), date.min)
        file = parse_schema(inputs.read("data.schemaops.yaml"), "data.schemaops.yaml")
        dataset = open_dataset(file, inputs, Options())
        return dataset.engine.run(function(dataset, dataset.baseline))


def contaminated(project):
    findings = [f for f in project.check("leakage").findings if f.severity != "note"]
    found = (ask(project, partial(contaminated_rows, finding=f)).tolist() for f in findings)
    return sorted({row for rows in found for row in rows})


@pytest.mark.parametrize("script", ALPHABETS)
@pytest.mark.parametrize(
    "disguise",
    [
        lambda text: text.upper().replace(" ", " ,  ") + "!\n",
        lambda text: unicodedata.normalize("NFD", f"“{text}”"),
        lambda text: f"{texts(1, 300, seed=9)[0]} {text} and so on",
        lambda text: f"{text[: len(text) // 2]}x{text[len(text) // 2 + 1 :]}",
    ],
    ids=["reformatted", "decomposed", "embedded", "edited"],
)
def test_disguised_copies_in_any_script(project, script, disguise):
    training, test = texts(50, script=script), texts(60, script=script, seed=1)
    [finding] = split(project, [*training, *map(disguise, test[20:32])], test)
    assert told([finding]) == [("contamination", "error", 12)]
    assert [location.line for location in finding.locations] == [*range(21, 33)]
    assert [location.line for location in finding.counterparts] == [*range(51, 63)]
    assert "(20%)" in finding.message
    assert "`test.jsonl:21` matches `train.jsonl:51`" in finding.message


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_each_row_is_counted_once_however_training_repeats(project, suffix):
    test = {"id": range(100), "text": texts(100, seed=1), "y": [0] * 100}
    copied = [*test["text"][:6], *(text.upper() for text in test["text"][6:10])]
    training = {
        "id": [0, *range(1000, 1309)],
        "text": copied + texts(100) * 3,
        "y": [0, 0, 0, 1, 1, 1] + [0] * 304,
    }
    columns = {
        "id": {"type": "integer", "role": "id"},
        "text": "string",
        "y": {"type": "integer", "role": "label"},
    }
    findings = split(project, training, test, columns, suffix)
    counts = [(f.rule, f.count) for f in findings if f.snapshot == "test"]
    expected = [("split-overlap", 1), ("split-overlap", 2), ("conflicting-labels", 3)]
    assert sorted(counts) == sorted([*expected, ("contamination", 4)])
    assert contaminated(project) == [*range(10)]


@pytest.mark.parametrize("rows", [3, 8, 200])
def test_a_prompt_template_is_not_overlap(project, rows):
    template = texts(1, 40, seed=7)[0]
    training, test = ([f"{template} {t}" for t in texts(rows, 15, seed=seed)] for seed in (0, 1))
    assert split(project, training, test) == []
    [finding] = split(project, [*training, test[1].removeprefix(template) + " indeed"], test)
    assert (finding.rule, finding.count) == ("contamination", 1)


def test_a_system_prompt_and_stock_replies_are_not_overlap(project):
    system = texts(1, 80, seed=7)[0]
    training, test = (
        {"text": [chat(system, text, "Thank you so much!") for text in texts(40, 12, seed=seed)]}
        for seed in (0, 1)
    )
    assert split(project, training, test, {"text": MESSAGES}) == []


@pytest.mark.parametrize(
    ("words", "disguise", "severity"),
    [
        (30, str, "error"),
        (30, "Solve this: {} Think first.".format, "error"),
        (30, lambda text: text.replace(" ", " indeed ", 1), "warning"),
        (12, str, "warning"),
    ],
    ids=["equal", "embedded", "edited", "short"],
)
def test_one_long_benchmark_text_word_for_word_is_an_error(project, words, disguise, severity):
    benchmark = texts(100, words, seed=1)
    training = [*texts(50), disguise(benchmark[7])]
    assert told(split(project, training, benchmark))[0][1:] == ("warning", 1)
    project.table("bench.jsonl", {"question": benchmark})
    project.schema({"text": "string"}, BENCHMARK)
    [finding] = project.check("leakage").findings
    assert told([finding]) == [("contamination", severity, 1)]
    assert "keep the benchmark" in finding.hint


def test_stock_phrases_are_put_down_to_chance(project):
    stock = ["Ok.", "Thank you", "See you", "No"]
    findings = split(project, texts(50) + stock, [*texts(50, seed=1), *stock, "OK!"])
    assert told(findings) == [("split-overlap", "note", 5)]
    assert contaminated(project) == []


def test_a_description_that_many_rows_share_is_not_overlap(project, rng):
    products = np.array(texts(30))
    training, test = ({"text": rng.choice(products, 200), "x": rng.random(200)} for _ in range(2))
    findings = split(project, training, test, {"text": "string", "x": "number"})
    assert told(findings) == [("split-overlap", "note", 200)]


def test_findings_do_not_depend_on_the_blocks(project, monkeypatch):
    test, own = texts(40, seed=1), texts(300)
    training = [*own, *(f"So: {text}" for text in test[:9] * 2 + own[::10])]
    monkeypatch.setattr(text_search, "_MAX_SAMPLE_BYTES", 30_000)
    whole = split(project, training, test)
    assert [f.rule for f in whole] == ["contamination", "near-duplicates"]
    assert "at least" in whole[1].message
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 4096)
    assert split(project, training, test) == whole


def test_near_duplicates_within_one_file(project):
    own = texts(100)
    project.table("train.csv", {"text": [*own, own[0], own[1].upper(), f"{own[2]} you see"]})
    project.schema({"text": "string"})
    [finding] = project.check("leakage").findings
    assert told([finding]) == [("near-duplicates", "note", 2)]
    assert [location.line for location in finding.counterparts] == [3, 4]


def test_a_benchmark_is_only_searched_for(project):
    questions = texts(30, seed=1)
    project.table("train.jsonl", {"messages": [chat(t) for t in texts(50) + questions[:3] * 2]})
    project.table("evals/test.jsonl", {"q": [{"stem": q} for q in questions], "n": range(30)})
    project.table("evals/other.csv", {"problem": texts(5, seed=2)})
    held_out = "--held-out", "evals/test.jsonl", "--held-out", "evals/other.csv"
    project.cli("init", "train.jsonl", *held_out, code=0)
    project.commit()
    findings = [f for f in project.check().findings if f.snapshot != "training"]
    assert told(findings) == [("contamination", "error", 3)]
    assert (findings[0].snapshot, findings[0].share) == ("test_2", 0.1)
    assert not any(question[:20] in project.check().to_json() for question in questions)

    project.table("evals/test.jsonl", {"renamed": texts(300, seed=3)})
    project.git("add", "-A")
    project.cli("hook", "--staged", code=0)
    result = json.loads(project.cli("check", "--base", "HEAD", "--format", "json", code=0).stdout)
    assert [f["status"] for f in result["findings"] if f["snapshot"] != "training"] == ["fixed"]
    assert "test_2" not in project.cli("log", "train", code=0).stdout

    project.table("evals/other.csv", {"problem": texts(50)[:5]})
    project.git("add", "-A")
    assert "contamination" in project.cli("hook", "--staged", code=1).stdout


def test_a_benchmark_that_cannot_be_searched_is_said_to_be(project):
    project.table("train.jsonl", {"text": texts(5)})
    project.table("bench.jsonl", {"n": [1, 2]})
    project.schema({"text": "string"}, BENCHMARK)
    assert [item.snapshot for item in project.check().unchecked] == ["bench"]
    project.write("bench.jsonl", '{"n": ')
    assert project.check().exit_code() == 2


@pytest.mark.parametrize(
    "rounded",
    [lambda v: v.round(2), lambda v: v.round(4), lambda v: v.astype(np.float16).astype(float)],
)
@pytest.mark.parametrize("dimensions", [16, 384])
def test_embeddings_that_are_copies_but_for_rounding(project, rng, rounded, dimensions):
    centres = rng.normal(size=(5, dimensions))
    vectors = centres[rng.integers(0, 5, 1200)] + rng.normal(0, 0.3, (1200, dimensions))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    test = np.concatenate([vectors[1000:], rounded(vectors[:50])])
    columns = {"v": {"type": "list", "items": {"type": "number"}}}
    [finding] = split(project, {"v": vectors[:1000]}, {"v": test}, columns, "parquet")
    assert finding.rule == "near-duplicates"
    assert 48 <= finding.count <= 50
    assert finding.locations[0].row - finding.counterparts[0].row == 200


def test_rounded_embeddings_within_one_file(project, rng):
    vectors = rng.normal(size=(200, 32))
    project.table(
        "train.jsonl", {"v": np.concatenate([vectors, vectors[:1], vectors[5:9].round(3)])}
    )
    project.schema(
        {"v": {"type": "list", "items": {"type": "number"}}}, {"training": "train.jsonl"}
    )
    [finding] = project.check("leakage").findings
    assert told([finding]) == [("near-duplicates", "note", 4)]
    assert [location.line for location in finding.counterparts] == [6, 7, 8, 9]


def test_bytes_inside_a_struct(project, rng):
    def images(contents, folder):
        return {"image": [{"bytes": c, "path": f"{folder}/{n}"} for n, c in enumerate(contents)]}

    contents = [rng.bytes(300) for _ in range(60)]
    fields = {"bytes": {"type": "binary"}, "path": {"type": "string"}}
    columns = {"image": {"type": "struct", "columns": fields}}
    training, test = images(contents[:40], "a"), images(contents[37:], "b")
    findings = split(project, training, test, columns, "parquet")
    assert told(findings) == [("split-overlap", "error", 3)]
    assert contaminated(project) == [37, 38, 39]


@pytest.fixture
def photos(project, rng):
    """A dataset of paths, with the schema that `init` infers for it."""
    names = [f"my photos of the day/photo number {number}.png" for number in range(30)]
    for name in names:
        project.write(f"data/{name}", rng.bytes(64))
    project.table("data/train.csv", {"file": names[:20]})
    project.table("data/test.csv", {"file": names[20:]})
    project.cli("init", "data/train.csv", "--test", "data/test.csv", code=0)
    project.commit()
    return [project.root / "data" / name for name in names]


def test_the_same_bytes_under_two_names(project, photos):
    assert "files_in: ../data\n" in project.read("schemas/train.schemaops.yaml")
    assert project.findings("validation", "leakage", cache=True) == []
    photos[25].write_bytes(photos[3].read_bytes())
    [finding] = project.findings("validation", "leakage", cache=True)
    assert (finding.rule, finding.count) == ("split-overlap", 1)
    assert (finding.locations[0].line, finding.counterparts[0].line) == (7, 5)


def test_an_lfs_pointer_stands_for_its_file(project, photos):
    digest = hashlib.sha256(photos[3].read_bytes()).hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize 64\n"
    photos[25].write_text(pointer)
    assert [f.rule for f in project.findings("validation", "leakage")] == ["split-overlap"]


def test_files_that_were_never_fetched_are_not_called_missing(project, photos):
    shutil.rmtree(photos[0].parent)
    project.write(".gitignore", "my photos*/\n")
    project.commit()
    result = project.check("validation", "leakage")
    assert (result.findings, {item.cause for item in result.unchecked}) == ([], {"not-pulled"})


def test_the_hook_sees_a_file_go(project, photos):
    project.git("rm", "-q", photos[0])
    assert "missing-file" in project.cli("hook", "--staged", code=1).stdout


def test_files_exist_are_not_empty_and_stay_inside(project, photos, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "photo.png"
    outside.write_bytes(photos[25].read_bytes())
    photos[0].unlink()
    photos[1].write_bytes(b"")
    photos[2].unlink()
    photos[2].symlink_to(outside)
    escapes = [str(outside), os.path.relpath(outside, project.root / "data"), "../.git/config"]
    project.write("data/train.csv", project.read("data/train.csv") + "\n".join(escapes) + "\n")
    findings = project.findings("validation", "leakage")
    assert {f.subject: f.count for f in findings if f.rule == "missing-file"} == {
        "missing": 1, "empty": 1, "outside": 4,
    }  # fmt: skip
    assert "split-overlap" not in {finding.rule for finding in findings}


def test_the_contaminated_rows_of_a_table(project, rng):
    table = dict(zip("abcd", rng.normal(size=(4, 100)), strict=True))
    training = {name: np.append(cells[:60], cells[58]) for name, cells in table.items()}
    test = {name: cells[57:] for name, cells in table.items()}
    split(project, training, test, dict.fromkeys(table, "number"))
    assert contaminated(project) == [57, 58, 59, 60]


def test_a_recommender_is_told_of_new_users_and_items(project):
    training = {"user": [1, 1, 2, 3], "item": [10, 11, 10, 12]}
    test = {"user": [2, 3, 4, 5], "item": [11, 13, 10, 10]}
    columns = {key: {"type": "integer", "open_ended": True} for key in training}
    findings = split(project, training, test, columns)
    assert [(f.rule, f.severity, f.columns, f.share) for f in findings] == [
        ("cold-start", "note", ["user"], 0.5),
        ("cold-start", "note", ["item"], 0.25),
    ]


def test_long_documents_make_a_smaller_sample(project, monkeypatch):
    monkeypatch.setattr(sample, "_MAX_BYTES", 300_000)
    project.table("train.jsonl", {"text": [text[:1000] for text in texts(600, 200)]})
    project.schema({"text": "string"}, {"training": "train.jsonl"})
    assert len(ask(project, sample.sample_of).positions) == 300


def against(project, training, benchmark):
    """Return the benchmark's lines that are reported, whatever the size of a block."""
    project.table("train.jsonl", training)
    project.table("bench.jsonl", benchmark)
    kinds = {name: MESSAGES if name == "messages" else "string" for name in training}
    project.schema(kinds, BENCHMARK)
    findings = [f for f in project.check("leakage").findings if f.rule == "contamination"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunks, "CHUNK_BYTES", 4096)
        assert findings == [
            f for f in project.check("leakage").findings if f.rule == "contamination"
        ]
    return [location.line for finding in findings for location in finding.locations]


def cut(text, pieces):
    return [" ".join(words) for words in np.array_split(text.split(), pieces)]


@pytest.mark.parametrize(("words", "pieces"), [(10, 2), (30, 2), (30, 5), (200, 4)])
def test_a_text_split_over_the_cells_or_turns_of_a_row(project, words, pieces):
    benchmark = {"question": texts(20, words, seed=1)}
    rows = [cut(text, pieces) for text in texts(30, words) + benchmark["question"][3:5]]
    cells = {f"part{n}": [row[-1 - n] for row in rows] for n in range(pieces)}
    assert against(project, cells, benchmark) == [4, 5]
    chats = [chat(*(turn for piece in row for turn in (piece, "Go on."))) for row in rows]
    assert against(project, {"messages": chats}, benchmark) == [4, 5]
    assert contaminated(project) == [30, 31]
    assert against(project, {"text": [piece for row in rows for piece in row]}, benchmark) == []


@pytest.mark.parametrize("words", [3, 4, 6, 12])
@pytest.mark.parametrize("passages", [1, 4])
@pytest.mark.parametrize("in_one_cell", [False, True])
def test_a_question_about_a_passage_that_many_rows_share(project, words, passages, in_one_cell):
    shared = np.repeat(texts(passages, 100, seed=2), 15).tolist()
    asked = [f"{question} ?" for question in texts(len(shared), words, seed=1)]
    rows = [f"{passage}\n{question}" for passage, question in zip(shared, asked, strict=True)]
    benchmark = {"text": rows} if in_one_cell else {"passage": shared, "question": asked}
    joint = "\n" if in_one_cell and words < 5 else "\nQuestion: "
    clean = [*texts(50), *(shared[0] + joint + other for other in texts(20, words, seed=3))]
    assert against(project, {"text": clean}, benchmark) == []
    copies = [f"Read this. {shared[n]}{joint}{asked[n]} Answer: yes" for n in (2, 9)]
    assert against(project, {"text": clean + copies}, benchmark) == [3, 10]
    assert contaminated(project) == [70, 71]


@pytest.mark.parametrize(("prompted", "others"), [(30, 0), (150, 300)])
def test_a_system_prompt_does_not_make_a_phrase_a_copy(project, prompted, others):
    system, asked = texts(1, 40, seed=7)[0], texts(20, 6, seed=1)
    longer = [f"{question} and then some more" for question in asked[:3]]
    chats = [chat(system, text) for text in texts(prompted) + longer]
    chats += map(chat, texts(others, seed=4) + longer)
    assert against(project, {"messages": chats}, {"m": [chat(system, q) for q in asked]}) == []


@pytest.mark.parametrize(
    ("start", "stop", "lines"),
    [(0, 2400, [2]), (600, 3000, [2]), (300, 2700, [2]), (0, 1500, [])],
)
def test_most_of_a_long_document(project, start, stop, lines):
    documents = texts(3, 3000, seed=1)
    copy = " ".join(documents[1].split()[start:stop])
    assert against(project, {"text": [*texts(20), copy]}, {"text": documents}) == lines


def test_questions_of_one_form_about_one_passage(project):
    passage = texts(1, 100, seed=2)[0]
    asked = [f"What does the passage say about item {number}?" for number in range(30)]
    training = [*texts(50), *(f"{passage} {asked[number]}" for number in (1, 25))]
    benchmark = {"passage": [passage] * 20, "question": asked[:20]}
    assert against(project, {"text": training}, benchmark) == [2]


def test_the_end_of_a_template_and_a_common_opening_are_no_passage(project):
    template, opening = texts(1, 40, seed=7)[0], "how do I top up"
    asked = [opening, *(f"{opening} {t}" for t in texts(4, 10)), *texts(20, 12)]
    training = [f"{template} {t}" for t in (*texts(50), f"{opening} by cheque")]
    assert against(project, {"text": training}, {"q": [f"{template} {q}" for q in asked]}) == []


@pytest.mark.parametrize("script", ALPHABETS)
@pytest.mark.parametrize("depth", [1, 2])
def test_a_text_is_found_inside_json_that_is_stored_as_text(project, script, depth):
    lines = texts(300 * 8, words=4, script=script)
    rows = ["\n".join(lines[n::300]) + '\t"3\\times 4" \\' for n in range(300)]
    stored = rows[:5] + rows[40:]
    for _ in range(depth):
        stored = [json.dumps(chat(text)) for text in stored]
    project.schema({"text": "string"}, BENCHMARK)
    project.table("train.jsonl", {"text": stored})
    project.table("bench.jsonl", {"question": rows[:40]})
    assert [(f.rule, f.count) for f in project.findings("leakage")] == [("contamination", 5)]


def test_long_texts_are_indexed_by_a_sample_of_their_shingles(project):
    documents = texts(6, words=8000)
    assert len(shingled(pa.array(documents)).shingles) < 8000
    copies = [f"Source: {documents[0]}"]
    # Both ends count alike, and half of a text is no copy of it.
    copies += [documents[1][: len(documents[1]) * 4 // 5], documents[2][len(documents[2]) // 5 :]]
    copies += [documents[3][: len(documents[3]) // 2], documents[4][len(documents[4]) // 2 :]]
    (finding,) = split(project, copies + texts(5, words=8000, seed=1), documents)
    assert [location.line for location in finding.locations] == [1, 2, 3]


def test_a_question_beside_a_long_template_is_not_sampled_away(project):
    (template,), questions = texts(1, words=8000), texts(20)
    training = questions[:2] + [f"{template} {other}" for other in texts(20, seed=1)]
    findings = split(project, training, [f"{template} {question}" for question in questions])
    assert [finding.count for finding in findings] == [2]
