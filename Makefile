PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo setup test lint bench examples clean

demo: .venv/installed
	$(BIN)/radsearch evaluate --agent dqn
	$(BIN)/radsearch watch --agent dqn --out demo.gif

setup: .venv/installed-dev

test: setup
	$(BIN)/pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: setup
	$(BIN)/python -m benchmarks

clean:
	find radsearch_env agents -name '*.nb[ic]' -delete

# RLlib pins an older Gymnasium, so the heavy examples have an environment of their own.
examples: .venv-frameworks/installed
	.venv-frameworks/bin/python examples/rllib_ppo.py
	.venv-frameworks/bin/python examples/torchrl_ppo.py

.venv-frameworks/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-frameworks
	.venv-frameworks/bin/pip install --quiet --editable '.[frameworks]' \
		$(shell grep -E '^(torch|ray)==' constraints.txt)
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev]'
	touch $@ .venv/installed
