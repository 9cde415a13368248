import os

import pytest
from hypothesis import settings
from support import Project

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
# For a long search: pytest --hypothesis-profile=fuzz
settings.register_profile("fuzz", derandomize=False, deadline=None, max_examples=50_000)
settings.load_profile("seeded")

# Under a git hook these would point every scratch repository at this one.
for variable in [name for name in os.environ if name.startswith(("GIT_", "GITHUB_"))]:
    del os.environ[variable]
os.environ |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "SCHEMAOPS_DEBUG": "1"}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


def pytest_make_parametrize_id(val, argname):
    """Compressed bytes hold the time, and parallel workers must agree on every test's name."""
    return argname if isinstance(val, bytes) else None
