"""Shipped checkpoints load without pickle, and damaged ones don't load at all."""

import json
import pickle
import shlex
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch

from agents.catalog import load_agent
from agents.checkpoint import read_tensors, save_checkpoint, save_tensors
from radsearch_env import InputError
from training import dqn

SHIPPED = Path(__file__).parents[2] / "checkpoints"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SHIPPED / "dqn", tmp_path / "run")


def edit_card(folder, **changes):
    path = folder / "card.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("name", ["dqn", "dqn-paper", "dqn-paper-reach", "dqn-reach"])
def test_cards_say_how_to_train_again(name):
    card = json.loads((SHIPPED / name / "card.json").read_text())
    assert card["commands"]
    for index, command in enumerate(map(shlex.split, card["commands"])):
        assert command[:3] == ["python", "-m", "training.dqn"]
        given = dqn.main._parser().parse_args(command[3:])
        assert (given.steps or given.minutes) and given.resume == (index > 0)
    assert (SHIPPED / name / "weights.safetensors").stat().st_size < 5e6


def test_saved_weights_give_the_same_actions_without_pickle(tmp_path, monkeypatch):
    agent = load_agent("dqn")
    save_checkpoint(tmp_path, agent.network, json.loads((SHIPPED / "dqn/card.json").read_text()))
    for module, name in ((pickle, "load"), (pickle, "loads"), (torch, "load")):
        monkeypatch.setattr(module, name, None)
    again = load_agent(tmp_path)
    monkeypatch.undo()
    observations, _ = gymnasium.make_vec("RadSearch/Grid-v0", 200).reset(seed=0)
    assert np.array_equal(again.predict(observations)[0], agent.predict(observations)[0])


@pytest.mark.parametrize(
    ("file", "damage", "named"),
    [
        ("weights.safetensors", lambda data: data[:-100], "weights.safetensors is damaged"),
        ("weights.safetensors", lambda data: data[:-8] + bytes(8), "checksum"),
        ("weights.safetensors", lambda _: pickle.dumps({}), "damaged"),
        (
            "weights.safetensors",
            lambda _: (SHIPPED / "dqn-reach/weights.safetensors").read_bytes(),
            "does not match",
        ),
        ("card.json", lambda data: data[:50], "card.json is damaged"),
        ("card.json", lambda _: b"[]", "no 'format_version'"),
    ],
)
def test_damage_is_named(folder, file, damage, named):
    (folder / file).write_bytes(damage((folder / file).read_bytes()))
    with pytest.raises(InputError, match=named):
        load_agent(folder)


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"format_version": 99}, "version 99"),
        ({"agent": "owl"}, "'owl'"),
        ({"agent": "pipes"}, "the agent is 'pipes'.*unknown entry 'network'"),
        ({"agent": ["dqn"]}, r"agent can't be \['dqn'\]"),
        ({"architecture": None}, "architecture can't be None"),
        ({"architecture": {"width": 32}}, "does not match its card"),
    ],
)
def test_a_card_from_elsewhere_is_named(folder, changes, named):
    edit_card(folder, **changes)
    with pytest.raises(InputError, match=named):
        load_agent(folder)


def test_a_run_folder_with_a_built_in_name_is_not_passed_over(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    folder.rename("dqn-reach")
    with pytest.raises(InputError, match=r"\./dqn-reach"):
        load_agent("dqn-reach")
    assert load_agent("./dqn-reach").action_space.n == 5


@pytest.mark.parametrize("kind", ["pipes", "building", "arena"])
def test_only_a_grid_run_takes_a_network(kind):
    with pytest.raises(InputError, match=f"only a grid run takes a network, .* holds '{kind}'"):
        load_agent(SHIPPED / f"{kind}-policy", network="examples.own_network:CentredMlp")


def test_a_pipe_policys_card_edited_to_dqn_is_named(tmp_path):
    folder = shutil.copytree(SHIPPED / "pipes-policy", tmp_path / "run")
    edit_card(folder, agent="dqn")
    with pytest.raises(
        InputError,
        match=r"the agent is 'dqn', but its architecture has (no|an unknown entry) '\w+'",
    ):
        load_agent(folder)


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"network": "paper"}, "does not fit the weights"),
        ({"network": "owl"}, "does not fit the weights"),
        ({"width": 7}, "does not fit the weights"),
        ({"width": -1}, "does not fit the weights"),
        ({"width": 128.0}, "width can't be 128.0"),
        ({"shape": [10]}, "shape can't be"),
        ({"background_cps": "25"}, "background_cps can't be '25'"),
        ({"depth": 3}, "unknown entry 'depth'"),
    ],
)
def test_an_architecture_edited_in_both_files_is_named(folder, changes, named):
    weights, notes = read_tensors(folder / "weights.safetensors")
    notes["architecture"] |= changes
    save_tensors(folder / "weights.safetensors", weights, notes)
    edit_card(folder, **notes)
    with pytest.raises(InputError, match=named):
        load_agent(folder)


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux's /proc")
def test_reading_leaves_the_file_neither_mapped_nor_open(folder):
    """Windows can't replace such a file, and resuming replaces the one that it read."""
    tensors, _ = read_tensors(folder / "weights.safetensors")
    open_files = [str(handle.resolve()) for handle in Path("/proc/self/fd").iterdir()]
    assert tensors and str(folder) not in Path("/proc/self/maps").read_text() + str(open_files)
