# The targets set up their Python environment themselves. See docs/building.md.

PYTHON ?= python3
VENV ?= .venv
VERSIONS = >=2.19,<2.23
TENSORFLOW ?= tensorflow$(VERSIONS)
JAX ?= jax>=0.8.2,<0.13
FRAMEWORKS = '$(TENSORFLOW)'
CLANG_FORMAT ?= clang-format
# For test-tensorflow.
DISTRIBUTION = tensorflow
# For test-jax.
GOAL = test
# For wheel. Not taken from the environment, where other tools set it too.
ARCH = $(shell uname -m)

BIN = $(VENV)/bin
KERAS_HUB = $(VENV)/keras-hub
SITE_TOOLS = .build/docs
WHEEL_TOOLS = .build/wheel/python
BUILD = $(BIN)/python setup.py --quiet build_ext --inplace
PYTEST = $(BIN)/python -m pytest
NOT_QUICK = extended or slow or gpu or bazel or keras_hub
IN_PARALLEL = -n auto --maxprocesses 4 --dist loadfile
CPP_FILES = $(shell find $(wildcard cc tests benchmarks examples) -name '*.h' -o -name '*.c' -o -name '*.cc' -o -name '*.cu')

.PHONY: build demo warp flow benchmark test test-extended test-slow test-gpu test-tensorflow test-jax test-keras-hub test-bazel wheel lint format clean
# The build is parallel by itself, and two runs of pip must not share an environment.
.NOTPARALLEL:

build: $(VENV)/.ready
	$(BUILD)

demo: build $(VENV)/.extra-demo
	$(BIN)/python examples/demo.py $(ARGS)

warp: build $(VENV)/.extra-demo
	$(BIN)/python examples/warp.py $(ARGS)

flow: build $(VENV)/.extra-demo
	$(BIN)/python examples/flow.py $(ARGS)

benchmark: build $(VENV)/.extra-test
	$(BIN)/python -m benchmarks $(ARGS)

test: build $(VENV)/.extra-test
	$(PYTEST) $(IN_PARALLEL) -m "not ($(NOT_QUICK))" $(ARGS)

test-extended: build $(VENV)/.extra-test $(VENV)/.extra-test-converters $(VENV)/.extra-test-tf-keras
	$(PYTEST) $(IN_PARALLEL) -m "extended and not (slow or gpu)" $(ARGS)

test-slow: build $(VENV)/.extra-test $(VENV)/.extra-test-converters $(VENV)/.extra-test-tf-keras
	$(PYTEST) -m slow $(ARGS)

# In an environment of its own, since TensorFlow's CUDA libraries are several gigabytes.
test-gpu:
	@nvidia-smi --list-gpus || { echo "make test-gpu needs an NVIDIA card and its driver." >&2; exit 1; }
	TF_ROIOPS_CUDA=1 $(MAKE) test VENV=.build/gpu TENSORFLOW='tensorflow[and-cuda]$(VERSIONS)' ARGS='-m gpu $(ARGS)'

test-tensorflow:
	$(if $(VERSION),,$(error Give a version: make test-tensorflow DISTRIBUTION=tensorflow-cpu VERSION=2.19))
	$(MAKE) test VENV=.build/$(DISTRIBUTION)-$(VERSION) TENSORFLOW='$(DISTRIBUTION)==$(VERSION).*'

# In an environment that has no TensorFlow.
test-jax:
	KERAS_BACKEND=jax $(MAKE) $(GOAL) VENV=.build/jax FRAMEWORKS="'$(JAX)'" NOT_QUICK='$(NOT_QUICK) or tensorflow'

test-keras-hub: build $(VENV)/.extra-test $(KERAS_HUB)/.ready
	PYTHONPATH=$(KERAS_HUB) $(PYTEST) tests/peers/test_keras_hub.py $(ARGS)

# Apart, since it needs an older Keras. Its other requirements would bring TensorFlow.
$(KERAS_HUB)/.ready: $(VENV)/.ready
	rm -rf $(KERAS_HUB)
	$(BIN)/python -m pip install --quiet --no-deps --target $(KERAS_HUB) 'keras==3.15.*' 'keras-hub==0.32.*' regex tokenizers
	$(if $(filter jax,$(KERAS_BACKEND)),$(BIN)/python -m pip install --quiet grain)
	touch $@

test-bazel: export PYTHON_BIN_PATH = $(abspath $(BIN))/python
test-bazel: $(VENV)/.extra-test
	bazel build $(BAZEL_FLAGS) //:package
	bazel test $(BAZEL_FLAGS) //... $(ARGS)

wheel:
	$(PYTHON) -m venv $(WHEEL_TOOLS)
	$(WHEEL_TOOLS)/bin/python -m pip install --quiet --upgrade 'auditwheel>=6.8' ninja patchelf setuptools wheel
	$(WHEEL_TOOLS)/bin/python -m build_support.prebuilt_wheel $(ARCH)

lint: $(VENV)/.extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	@$(CLANG_FORMAT) --dry-run --Werror $(CPP_FILES) && echo "clang-format: no changes"

format: $(VENV)/.extra-lint
	$(BIN)/ruff check --select I --fix .
	$(BIN)/ruff format .
	@$(CLANG_FORMAT) -i $(CPP_FILES)

clean:
	rm -rf .build dist *.egg-info tf_roiops/*.so tf_roiops/build_info.json

$(VENV)/.ready: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet ninja 'setuptools>=70.1' $(FRAMEWORKS)
	$(BIN)/python -m build_support.cuda | xargs --no-run-if-empty $(BIN)/python -m pip install --quiet
	touch $@

# The build comes first because pip would run it without showing progress or warnings.
$(VENV)/.extra-%: $(VENV)/.ready pyproject.toml
	$(BUILD)
	$(BIN)/python -m pip install --quiet --no-build-isolation --editable '.[$*]'
	touch $@

.PHONY: docs
docs: $(SITE_TOOLS)/.ready
	PATH="$(abspath $(SITE_TOOLS))/bin:$$PATH" mkdocs build --strict

# The reference is read from the source, so the site needs neither TensorFlow nor the library.
$(SITE_TOOLS)/.ready: docs/requirements.txt
	$(PYTHON) -m venv $(SITE_TOOLS)
	$(SITE_TOOLS)/bin/python -m pip install --quiet --requirement $<
	touch $@

.PHONY: detector
detector: build $(VENV)/.extra-detector
	$(BIN)/python -m examples.detector $(ARGS)

# See docs/testing.md.
.PHONY: fuzz test-processors
fuzz: $(VENV)/.ready
	$(BIN)/python -m tests.support.standalone.fuzz -max_total_time=1200 $(ARGS)

test-processors: build $(VENV)/.extra-test
	$(PYTEST) tests/backends/test_other_processors.py $(ARGS)
