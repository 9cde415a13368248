"""Print the tables of docs/benchmarks.md: run.py [NAME ...]. It needs Linux and a quiet machine."""

import subprocess
import sys

from harness import HERE

NAMES = """validation changes skew leakage model sources shapes commands api synth review repository
spark"""

for name in sys.argv[1:] or NAMES.split():
    subprocess.run([sys.executable, HERE / f"{name}.py"], check=True)
