"""The wheel is whole, and leaves room for other people's packages."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SHARED_NAMES = ("agents", "training", "checkpoints")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as archive:
        archive.extractall(folder / "site")
    return folder / "site"


def test_the_wheel_has_all_code_weights_and_data(wheel):
    def files(root):
        folders = (root / name for name in (*SHARED_NAMES, "radsearch_env", "radsearch_cli"))
        paths = (path for folder in folders for path in folder.rglob("*.*"))
        return {path.relative_to(root) for path in paths if "__pycache__" not in path.parts}

    assert files(wheel) == files(ROOT)
    assert Path("checkpoints/dqn/weights.safetensors") in files(wheel)


def test_a_users_packages_of_the_same_names_still_import(wheel, tmp_path):
    for name in SHARED_NAMES:
        assert not (wheel / name / "__init__.py").exists()
        (tmp_path / name).mkdir()
        (tmp_path / name / "mine.py").touch()
    script = (
        "import agents.mine, training.mine, checkpoints.mine, agents.catalog as catalog\n"
        "print(catalog.__file__, catalog.load_agent('dqn').action_space)"
    )
    environment = os.environ | {"PYTHONPATH": str(wheel)}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert output.decode().split() == [str(wheel / "agents/catalog.py"), "Discrete(5)"]


@pytest.mark.parametrize("command", ["evaluate", "watch", "stopping", "locate", "train dqn"])
def test_help_loads_nothing_heavy(command):
    script = (
        "import atexit, sys; from radsearch_cli.main import main\n"
        "heavy = {'torch', 'numba', 'matplotlib', 'scipy'}\n"
        "atexit.register(lambda: print(heavy & set(sys.modules)))\n"
        "main()"
    )
    output = subprocess.check_output([sys.executable, "-c", script, *command.split(), "--help"])
    assert output.startswith(b"usage:") and output.split()[-1] == b"set()"
