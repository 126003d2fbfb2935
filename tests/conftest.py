import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from radsearch_cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_data():
    """The folder of outside data to check against."""
    if not os.environ.get("RADSEARCH_REFERENCE_DATA"):
        pytest.skip("RADSEARCH_REFERENCE_DATA is not set")
    return Path(os.environ["RADSEARCH_REFERENCE_DATA"])


@pytest.fixture
def radsearch(capsys):
    """Run the command in this process; gives its status, out and err."""

    def run(*arguments):
        status = 0
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        captured = capsys.readouterr()
        return SimpleNamespace(status=status, out=captured.out, err=captured.err)

    return run
