PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP ?= $(BIN)/pip
JOBS ?= 2
FEATURES ?= build/features

# A ZeroGPU Space's environment. Its builder chooses these versions. PYENV_VERSION overrides .python-version.
SPACE_PYTHON ?= env PYENV_VERSION=3.12 python3.12
SPACE_VENV ?= build/space-venv
SPACES_VERSION ?= 0.52.1
GRADIO_VERSION = $(shell sed -n 's/^sdk_version: //p' README.md)

# Files run whole and in order, so that a worker starts each package's server and browser once.
PYTEST = $(BIN)/pytest -n $(JOBS) --dist loadfile --no-loadscope-reorder
FIND_BROWSER := command -v chromium || command -v chromium-browser
IS_PYTHON_SUPPORTED = $(shell $(PYTHON) -c 'import sys; print("yes" if sys.version_info >= (3, 12) else "")' 2>/dev/null)

.PHONY: run test test-quick test-space lint install install-dev benchmark-gpu features weights calibrator deploy

run: install
	$(BIN)/python app.py

test: install-dev
	$(FIND_BROWSER) || $(BIN)/playwright install chromium
	$(PYTEST)

# The empty model cache makes a test fail if it needs a model and lacks the marker.
test-quick: install-dev
	HF_HUB_OFFLINE=1 HF_HUB_CACHE=$(abspath build/empty-model-cache) $(PYTEST) -m "not slow"

test-space: $(SPACE_VENV)/installed-$(SPACES_VERSION)
	$(FIND_BROWSER) || $(SPACE_VENV)/bin/playwright install chromium
	$(SPACE_VENV)/bin/pytest tests/test_environment.py tests/*/test_zerogpu.py

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark-gpu: install-dev
	$(BIN)/python -m benchmarks.speed --device cuda --random-weights $(VIDEOS)

install: $(VENV)/installed
install-dev: $(VENV)/installed-dev

$(BIN)/python:
	$(if $(IS_PYTHON_SUPPORTED),,$(error vtg needs Python 3.12 or later, which $(PYTHON) is not. Name one, as in: make run PYTHON=python3.15))
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: requirements.txt pyproject.toml | $(BIN)/python
	$(PIP) install -e .
	touch $@

# Recent versions of `spaces` declare Python < 3.15, so a plain install would select 0.46 without a warning.
$(VENV)/installed-dev: requirements.txt pyproject.toml | $(BIN)/python
	$(PIP) install -e ".[dev]"
	$(BIN)/pip install --no-deps --ignore-requires-python spaces==$(SPACES_VERSION)
	touch $@ $(VENV)/installed

$(SPACE_VENV)/installed-$(SPACES_VERSION): requirements.txt
	test -x $(SPACE_VENV)/bin/python || $(SPACE_PYTHON) -m venv $(SPACE_VENV)
	$(SPACE_VENV)/bin/pip install -r requirements.txt "torch<=2.13.0" "gradio[oauth,mcp]==$(GRADIO_VERSION)" spaces==$(SPACES_VERSION)
	$(SPACE_VENV)/bin/pip install hypothesis playwright psutil pytest
	rm -f $(SPACE_VENV)/installed-*
	touch $@

CALIBRATE = $(BIN)/python -m benchmarks.calibrate $(FOOTAGE_LABELS) $(SLIDES)/labels.jsonl $(LABELS) $(FEATURES)

features: install
	$(if $(and $(LABELS),$(CLIPS),$(SLIDES),$(FOOTAGE_LABELS),$(FOOTAGE)),,$(error Name the data: \
		make $(MAKECMDGOALS) LABELS=FILE CLIPS=DIRECTORY SLIDES=DIRECTORY FOOTAGE_LABELS=FILE FOOTAGE=DIRECTORY))
	$(BIN)/vtg extract $(CLIPS) --out $(FEATURES)/clips --interval 1
	$(BIN)/vtg extract $(SLIDES)/videos --out $(FEATURES)/slides
	$(BIN)/vtg extract $(FOOTAGE) --out $(FEATURES)/footage --interval 0.5
	$(BIN)/vtg extract $(FOOTAGE) --out $(FEATURES)/coarse --no-refine

# The models come first, since the calibrator is fitted to their outputs.
weights: features
	for model in game game-shapley cca; do \
		$(BIN)/vtg train $(LABELS) --features $(FEATURES)/clips --model $$model --set max_captions=10 \
			--out weights/$$model --overwrite || exit; \
	done
	$(CALIBRATE)

calibrator: features
	$(CALIBRATE)

deploy: install
	$(if $(SPACE),,$(error Name the Space: make deploy SPACE=USER/NAME))
	$(BIN)/python .ci/deploy.py $(SPACE) $(if $(HARDWARE),--hardware $(HARDWARE)) \
		$(if $(filter yes,$(PRIVATE)),--private) $(if $(filter yes,$(CONFIRM)),--yes)
