# Python 3.10 and 3.11 get TFX 1.16. Later ones get the newest TFX, which needs glibc 2.39.
PYTHON ?= $(firstword $(foreach name,python3.11 python3.10 python3.13 python3.12,\
    $(shell $(name) -c 'print("$(name)")' 2>/dev/null)))
BIN := .venv/bin
# The system's certificates, so that a proxy with its own works.
UV := $(BIN)/uv --quiet --system-certs
MINOR = $(shell $(BIN)/python -c 'import sys; print(sys.version_info.minor)')
LOCK = $(or $(wildcard requirements/python3.$(MINOR).txt),requirements/newest.txt)
INSTALLED := .venv/installed
# Set where there is an NVIDIA driver. `make CUDA=` does without CUDA's libraries.
CUDA ?= $(wildcard /proc/driver/nvidia/version)$(shell command -v nvidia-smi)
# The locks leave out `cuda`, which most machines have no use for.
LOCKED_EXTRAS := --extra pipeline --extra serving --extra ctranslate2 --extra dev
# A file's tests share trained fixtures, so they stay together, and in their order.
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder
JAX_TESTS := $(addprefix tests/keras_transformer/,\
    layers decoding test_model.py training/test_schedule_and_loss.py)

.PHONY: run test test-jax test-slow test-gpu test-peers test-install install cuda docs peers servers lock

run: install
	$(BIN)/tfx run create --pipeline_path=pipeline/

test: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(PYTEST) -m 'not slow'
	@$(MAKE) --no-print-directory test-jax

test-jax: .venv-jax/installed
	KERAS_BACKEND=jax JAX_DISABLE_MOST_OPTIMIZATIONS=1 .venv-jax/bin/pytest --numprocesses 2 $(JAX_TESTS)

# Whole pipelines, the released commits, and TF Serving if it is on PATH.
test-slow: $(INSTALLED)
	$(PYTEST) -m slow

# On this machine's GPUs, or without any on two logical CPU devices. It ends with the speed.
test-gpu: install
	$(BIN)/pytest tests/gpu
	$(BIN)/python -m benchmarks.devices

# Imported and exported models, against `transformers`.
test-peers: peers
	$(BIN)/pytest --numprocesses 2 tests/peers

# Downloads several GB. INSTALLS chooses among the tests, as pytest's -k does.
test-install: $(INSTALLED)
	$(PYTEST) tests/install -k "$(INSTALLS)"

install: $(INSTALLED) $(if $(CUDA),cuda)

cuda: .venv/cuda-installed

docs: $(INSTALLED)
	$(BIN)/python docs/config_reference.py

peers: $(INSTALLED) .venv-peers/installed

servers: .venv-servers/installed

# One lock for each Python: on 3.10 TFX needs protobuf 3.20, which has no compiled wheel for 3.11.
lock: | $(BIN)/uv
	for version in 3.10 3.11; do \
	    $(UV) pip compile setup.py $(LOCKED_EXTRAS) --no-header --no-annotate \
	        --constraint requirements/constraints.txt --python-platform x86_64-manylinux_2_28 \
	        --python-version $$version --output-file requirements/python$$version.txt || exit; \
	done
	$(UV) pip compile setup.py $(LOCKED_EXTRAS) --no-header --no-annotate --upgrade \
	    --python-platform x86_64-manylinux_2_39 --python-version 3.13 \
	    --output-file requirements/newest.txt
	$(UV) pip compile requirements/jax.in --universal --no-header --no-annotate \
	    --python-version 3.10 --output-file requirements/jax.txt

$(BIN)/uv:
	@test -n "$(PYTHON)" || { echo "Error: Python 3.10 to 3.13 is needed. Set PYTHON to one."; exit 2; }
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --quiet --requirement requirements/uv.txt

# uv and not pip: TFX 1.16 declares Python < 3.11, though it works there, and only uv allows that.
$(INSTALLED): $(wildcard requirements/python*.txt) requirements/newest.txt setup.py | $(BIN)/uv
	@echo "Installing into .venv (about 4 GB)"
	@$(UV) pip install --python $(BIN)/python --compile-bytecode --no-deps \
	    --requirement $(LOCK) --editable .
	@sed -i 's/^from tfx.tools.cli.cli_main import cli_group/from keras_transformer.cli.process import prepare_process; prepare_process(); from pipeline.tfx_command import main as cli_group/' $(BIN)/tfx
	@grep -q pipeline.tfx_command $(BIN)/tfx
	@touch $@

.venv/cuda-installed: $(INSTALLED)
	@echo "Installing CUDA's libraries into .venv (about 3 GB)"
	@$(UV) pip install --python $(BIN)/python --constraint $(LOCK) --editable '.[cuda]'
	@touch $@

.venv-jax/installed: requirements/jax.txt | $(BIN)/uv
	@$(UV) venv --allow-existing --python $(BIN)/python .venv-jax
	@$(UV) pip sync --python .venv-jax/bin/python $<
	@touch $@

.venv-peers/installed: requirements/peers.txt | $(BIN)/uv
	@$(BIN)/python -m venv .venv-peers
	@.venv-peers/bin/pip install --quiet --requirement $<
	@touch $@

# For the slow tests of buckets and databases, which skip without them. ML Metadata cannot log in
# to MySQL 9.
.venv-servers/installed:
	micromamba create --quiet --yes --prefix $(CURDIR)/.venv-servers --channel conda-forge \
	    minio-server postgresql mysql-server=8.4
	@touch $@
