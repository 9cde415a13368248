"""What the command line does to its own process."""

import subprocess
import sys

SCRIPT = """
import sys
from importlib.util import find_spec
from schemaops.cli import main

sys.argv = ["schemaops", "check"]
try:
    main()
except SystemExit as stop:
    print(stop.code, "pyarrow" in sys.modules, "pandas" in sys.modules)
print(find_spec("pandas").name)
import pandas, pyarrow
print(pyarrow.table({"x": [1]}).to_pandas().shape)
"""


def test_a_check_does_not_import_pandas_but_other_code_can(project):
    project.table("train.csv", {"x": [1, 2, 3]})
    project.schema({"x": "integer"})
    said = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=project.root, text=True)
    assert said.splitlines()[-3:] == ["0 True False", "pandas", "(1, 1)"]


def test_the_password_of_a_connection_string_is_not_printed(project):
    typed = "host=127.0.0.1 password=hunter2"
    for arguments in (["describe", typed], ["check", f"--data=training={typed}"]):
        done = project.cli(*arguments, code=2)
        assert "postgresql://" in done.stderr
        assert "hunter2" not in done.stdout + done.stderr
