# TFX 1.16 has wheels for Python 3.10 and 3.11 only.
PYTHON ?= $(firstword $(foreach name,python3.11 python3.10,\
    $(shell $(name) -c 'print("$(name)")' 2>/dev/null)))
BIN := .venv/bin
# The system's certificates, so that a proxy with its own works.
UV := $(BIN)/uv --quiet --system-certs
INSTALLED := .venv/installed

.PHONY: run test install lock

run: $(INSTALLED)
	$(BIN)/tfx run create --pipeline_path=pipeline/

test: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

install: $(INSTALLED)

lock: | $(BIN)/uv
	$(UV) pip compile setup.py requirements/constraints.in --extra pipeline --extra dev \
	    --python-version 3.10 --python-platform x86_64-manylinux_2_28 --no-header --no-annotate \
	    --output-file requirements/lock.txt

$(BIN)/uv:
	@test -n "$(PYTHON)" || { echo "Error: Python 3.10 or 3.11 is needed. Set PYTHON to one."; exit 2; }
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --quiet --requirement requirements/uv.txt

# uv and not pip: TFX 1.16 declares Python < 3.11, though it works there, and only uv allows that.
$(INSTALLED): requirements/lock.txt setup.py | $(BIN)/uv
	@echo "Installing into .venv (about 3 GB)"
	@$(UV) pip install --python $(BIN)/python --compile-bytecode --no-deps \
	    --requirement requirements/lock.txt --editable .
	@sed -i 's/^from tfx.tools.cli.cli_main import cli_group/from pipeline.tfx_command import main as cli_group/' $(BIN)/tfx
	@grep -q pipeline.tfx_command $(BIN)/tfx
	@touch $@
