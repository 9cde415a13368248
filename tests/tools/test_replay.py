import contextlib
import os
import signal
import subprocess
import sys
import textwrap

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from schemaops.core.errors import SchemaopsError
from schemaops.tools.replay import replay
from schemaops.tools.replay.compare import compare

WRITE = "open('out.csv', 'w').write('x\\n' + ''.join(f'{v}\\n' for v in values))"


def replayed(project, code, outputs=("out.csv",), **options):
    project.write("job.py", code)
    with contextlib.chdir(project.root):
        return replay([sys.executable, "job.py"], outputs, **{"warn": print} | options)


def files_of(project):
    found = (path for path in project.root.rglob("*") if path.is_file())
    found = (path for path in found if path.name != "job.py" and "schemaops-kept" not in str(path))
    return {path: path.read_bytes() for path in found}


@pytest.mark.parametrize(
    ("values", "rule", "cause"),
    [
        ("list({'ant', 'bee', 'cat', 'dog', 'eel', 'fox'})", "output-order", "on the hash seed."),
        ("[hash('a') % 1000]", "output-differs", "on the hash seed."),
        ("os.listdir('in')", "output-order", "on the order of directory listings."),
        ("glob.glob('in/*')", "output-order", "on the order of directory listings."),
        ("list(pathlib.Path('in').rglob('*'))", "output-order", "of directory listings."),
        ("[datetime.datetime.fromtimestamp(0)]", "output-differs", "on the time zone."),
        ("[datetime.date.today()]", "output-differs", "on the time zone and on the clock."),
        ("[datetime.datetime.now(datetime.UTC).year]", "output-differs", "depends on the clock."),
        ("[time.time_ns()]", "output-differs", "depends on the clock."),
        ("[random.random()]", "output-differs", "even when nothing else does."),
    ],
)
def test_names_the_cause(project, values, rule, cause):
    for name in "abc":
        project.write(f"in/{name}", "")
    code = f"import datetime, glob, os, pathlib, random, time\nvalues = {values}\n{WRITE}"
    result = replayed(project, code)
    (finding,) = result.findings
    assert (finding.rule, result.exit_code()) == (rule, 1)
    assert finding.message.endswith(cause)


def test_the_hash_seeds_reverse_the_usual_pairs(project):
    code = """
        import os
        pairs = '''train/test train/val train/valid train/dev yes/no Yes/No Y/N true/false
            True/False 0/1 a/b A/B x/y male/female Male/Female M/F cat/dog spam/ham pos/neg
            positive/negative good/bad control/treatment low/high left/right foo/bar en/de
            red/blue'''
        os.mkdir("out")
        for number, pair in enumerate(pairs.split()):
            open(f"out/{number}.txt", "w").write(str(set(pair.split("/"))))
    """
    assert len(replayed(project, code, ["out"], explain=False).findings) == 27


def test_ordinary_code_runs_as_usual_and_passes(project):
    code = """
        import datetime, logging, os, pickle, shutil, tempfile, time
        import pandas
        logging.basicConfig(format="%(asctime)s")
        logging.warning("")
        assert abs(pandas.Timestamp.now().to_pydatetime().timestamp() - time.time()) < 60
        assert type(datetime.datetime.now()) is datetime.datetime
        assert pickle.loads(pickle.dumps(time.time)) is time.time
        folder = tempfile.mkdtemp()
        os.makedirs(folder + "/a/b")
        shutil.rmtree(folder)
        open("out/day.pickle", "wb").write(pickle.dumps(datetime.date(2024, 1, 1)))
    """
    project.write("out/old.txt", "old")
    before = files_of(project)
    result = replayed(project, code, ["out"])
    assert (result.findings, result.unchecked) == ([], [])
    assert files_of(project) == before


def test_the_users_own_sitecustomize_still_runs(project, monkeypatch):
    project.write("site/sitecustomize.py", "import builtins; builtins.values = [1]")
    monkeypatch.setenv("PYTHONPATH", str(project.root / "site"))
    assert replayed(project, WRITE).exit_code() == 0


def test_a_held_condition_does_not_vary(project):
    code = f"values = [hash('a')]\n{WRITE}"
    assert replayed(project, code, hold=["hash-seed"]).exit_code() == 0


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("pass", "wrote nothing"),
        ("open('build/out.csv', 'w')", "only empty files"),
        ("open('build/out.csv', 'w').write('a,b')", "only empty files or tables"),
        ("open('build/out.csv')", "must hold no inputs"),
        ("open('build/out.csv', 'w').write('half'); exit(3)", "exited with 3 in run 1"),
        ("import shutil; shutil.rmtree('build'); exit(1)", "exited with 1"),
    ],
)
def test_no_pass_and_no_loss_when_the_command_does_not_deliver(project, code, words):
    project.write("build/out.csv", "x\n1\n")
    before = files_of(project)
    result = replayed(project, code, ["build/out.csv"])
    assert result.exit_code() == 2
    assert words in result.unchecked[0].message
    assert files_of(project) == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_an_interruption_loses_nothing(project, name):
    project.write("out.csv", "x\n1\n")
    job = "import os, time; open('out.csv', 'w').write('half');"
    job += "print(os.getpid(), flush=True); time.sleep(60)"
    words = ["replay", "--output", "out.csv", "--", sys.executable, "-c", job]
    with subprocess.Popen(
        [sys.executable, "-m", "schemaops", *words],
        cwd=project.root,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        child = int(process.stderr.readline())
        process.send_signal(getattr(signal, name))
        process.wait()
    if name == "SIGKILL":
        os.kill(child, signal.SIGKILL)
        (stored,) = project.root.glob(".git/.schemaops-replay-*/out.csv")
        assert stored.parent.name in project.cli(*words, code=2).stderr
        assert stored.read_text() == "x\n1\n"
    else:
        assert (process.returncode, project.read("out.csv")) == (130, "x\n1\n")
        with pytest.raises(ProcessLookupError):
            os.kill(child, 0)


def test_a_link_is_restored_and_its_target_untouched(project):
    (project.root / "out.csv").symlink_to(project.write("cache/blob", "cached"))
    assert replayed(project, f"values = [1]\n{WRITE}").exit_code() == 0
    assert (project.root / "out.csv").is_symlink()
    assert project.read("cache/blob") == "cached"


@pytest.mark.parametrize("output", [".", ".git", "*.csv"])
def test_refuses_what_cannot_be_set_aside(project, output):
    with pytest.raises(SchemaopsError):
        replayed(project, "pass", [output])


def test_the_command_line(project):
    job = "import random; print('noise'); open('a', 'w').write('a');"
    job += "open('b', 'w').write(str(random.random()))"
    words = ["--format", "json", "--twice", "--keep", "kept", "--output", "a", "b"]
    done = project.cli("replay", *words, "--", sys.executable, "-c", job, code=1)
    assert done.stdout.startswith("{") and done.stderr.count("noise") == 2
    assert project.read("kept/run-1/b") != project.read("kept/run-2/b")


def test_a_hook_runs_the_users_python_and_not_its_own(project):
    program = project.write("bin/python", "#!/bin/sh\necho mine > out.txt\n")
    program.chmod(0o755)
    path = os.pathsep.join([f"{sys.prefix}/bin", str(program.parent), os.environ["PATH"]])
    project.cli(
        "replay", "--from-hook", "-o", "out.txt", "--", "python", env={"PATH": path}, code=0
    )


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize(
    ("ids", "scores", "rule", "words"),
    [
        ([3, 1, 2], [3.5, 0.3, 2.5], "output-order", "same rows in another order"),
        ([1, 2, 4], [0.3, 2.5, 4.5], "output-differs", "1 of 3 are not in the second"),
        ([1, 2], [0.3, 2.5], "output-differs", "3 rows, then 2"),
        ([1, 2, 3], [0.3, 2.5, 9.5], "output-differs", "in the column `score` (1 of 3 rows)"),
        ([1, 2, 3], [3.5, 2.5, 0.3], "output-differs", "in the column `score`"),
        ([2, 1, 3], [2.5, 0.3, 9.5], "output-differs", "`score` (1 of 3 rows), and in the order"),
        ([1, 2, 3], [0.1 + 0.2, 2.5, 3.5], "output-noise", "only by float noise, in `score`"),
        ([2, 1, 3], [2.5, 0.1 + 0.2, 3.5], "output-order", "with float noise in `score`"),
    ],
)
def test_tables_are_compared_as_tables(project, suffix, ids, scores, rule, words):
    project.table(f"a.{suffix}", {"id": [1, 2, 3], "score": [0.3, 2.5, 3.5]})
    project.table(f"b.{suffix}", {"id": ids, "score": scores})
    found = compare(f"out.{suffix}", project.root / f"a.{suffix}", project.root / f"b.{suffix}")
    assert found.rule == rule
    assert words in found.words


@pytest.mark.parametrize("start", [10**12, 1_700_000_000.25])
def test_large_ids_and_unix_times_are_not_noise(project, start):
    a, b = (project.write(f"{n}.csv", f"id\n{start + n}\n") for n in (1, 2))
    assert compare("out.csv", a, b).severity == "error"


def test_the_same_table_in_other_bytes_is_a_note(project):
    a, b = project.root / "a", project.root / "b"
    pq.write_table(pa.table({"x": [1]}), a)
    pq.write_table(pa.table({"x": [1]}, metadata={"run": "2"}), b)
    assert compare("out.parquet", a, b).severity == "note"


def test_the_job_id_in_a_parts_name_is_no_difference(project):
    code = """
        import os, uuid
        os.mkdir("out")
        for name in (f"part-00000-{uuid.uuid4()}-c000.csv", f"{uuid.uuid4().hex}-0.csv"):
            open(f"out/{name}", "w").write("x\\n1\\n")
    """
    assert replayed(project, code, ["out"]).exit_code() == 0


def test_an_archives_timestamp_is_no_fault(project):
    code = """
        import gzip, zipfile
        with gzip.open("out/model.gz", "wb") as file: file.write(b"weights")
        with zipfile.ZipFile("out/model.zip", "w") as file: file.writestr("w", "weights")
    """
    (project.root / "out").mkdir()
    result = replayed(project, textwrap.dedent(code), ["out"])
    assert [finding.rule for finding in result.findings] == ["output-encoding"] * 2
    assert result.exit_code() == 0


@pytest.mark.parametrize("ending", ["pass", "exit(1)"])
@pytest.mark.parametrize("name", ["new.txt", "old.txt"])
def test_a_file_that_someone_saves_during_a_run_is_kept(project, name, ending):
    project.write("out/old.txt", "old")
    code = f"""
        import os
        open("out/a.csv", "w").write("x\\n1\\n")
        if not os.path.exists("saved"):
            open("saved", "w"), open("out/{name}", "w").write("notes")
        {ending}
    """
    said = []
    replayed(project, code, ["out"], explain=False, warn=said.append)
    (kept,) = project.root.glob(f".git/schemaops-kept-*/run-1/{name}")
    assert kept.read_text() == "notes" and kept.parts[-3] in said[0]
    assert [file.read_text() for file in project.root.glob("out/*")] == ["old"]


@pytest.mark.parametrize("output", ["out", "out/a.csv"])
def test_a_file_that_someone_saves_under_an_outputs_name_is_kept(project, output):
    code = """
        import os
        open("out/a.csv", "w").write("x\\n1\\n" if os.path.exists("saved") else "my\\nnotes")
        open("saved", "w")
    """
    project.write("out/a.csv", "old")
    replayed(project, code, [output])
    (kept,) = project.root.glob(".git/schemaops-kept-*/*/a.csv")
    assert (kept.read_text(), project.read("out/a.csv")) == ("my\nnotes", "old")


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("{0} -I job.py", 2),
        ("{0} -uS job.py", 2),
        ("{0} job.py && {0} -X utf8 -E job.py", 2),
        ("PYTHONPATH= {0} job.py", 2),
        ("sh job.sh", 2),
        ("{0} -u job.py -I", 0),
        ("echo x > out.csv; echo 1 >> out.csv", 0),
    ],
)
def test_no_pass_when_the_conditions_do_not_reach_python(project, line, code):
    project.write("job.py", f"values = [1]\n{WRITE}")
    project.write("job.sh", f"{sys.executable} -I job.py")
    with contextlib.chdir(project.root):
        assert replay(["sh", "-c", line.format(sys.executable)], ["out.csv"]).exit_code() == code


def test_no_value_is_quoted_from_a_partition_or_a_first_row(project):
    code = """
        import os
        os.makedirs("out/who=canary")
        open("out/who=canary/a.csv", "w").write(f"canary{hash('a')},b\\nc,d\\n")
    """
    result = replayed(project, code, ["out"], explain=False)
    assert result.exit_code() == 1 and "canary" not in result.to_json()
