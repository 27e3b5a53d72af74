PYTHON ?= python3
BIN := .venv/bin
STACK ?= laptop
OUT ?= runs/ledger
EXTRAS := faces,places,quality,vision_language
IN_PARALLEL := --numprocesses 2 --dist loadfile --no-loadscope-reorder
# Holds pip to a lock. Unlike the flags, these variables reach the environments that it builds in.
locked = PIP_CONSTRAINT=locks/$(1).txt PIP_BUILD_CONSTRAINT=locks/$(1).txt
COMPILE := .venv/lock/bin/uv pip compile --quiet --universal --python-version 3.11 \
	--fork-strategy fewest --no-annotate --custom-compile-command 'make lock'

.PHONY: setup lock demo compare lint test test-models test-browser integration

setup: .venv/.dev

.venv/.base: pyproject.toml locks/main.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(call locked,main) $(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev: .venv/.base
	$(call locked,main) $(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

# Keeps every pin that still fits. WITH takes uv's options, such as --upgrade.
# The extras see the main environment's packages, so only PyTorch's and setuptools may differ.
lock:
	test -x .venv/lock/bin/python || $(PYTHON) -m venv .venv/lock
	.venv/lock/bin/python -m pip install --quiet uv==0.14.0
	$(COMPILE) $(WITH) pyproject.toml locks/main.in --extra dev -o locks/main.txt
	grep -vE '^(torch|triton|cuda-.*|nvidia-.*|setuptools)==' locks/main.txt > .venv/lock/shared.txt
	$(COMPILE) $(WITH) pyproject.toml locks/torchvision.in --extra dev,$(EXTRAS) \
	--constraint .venv/lock/shared.txt -o locks/extras.txt
	$(COMPILE) $(WITH) locks/analysis.in --constraint locks/main.txt -o locks/analysis.txt
	$(COMPILE) $(WITH) adapters/hosted/requirements.txt locks/torchvision.in -o locks/research.txt
	$(COMPILE) $(WITH) --no-deps locks/vbench.in -o locks/vbench.txt

# STACK is laptop, gpu24 or paper. WITH takes further settings, such as offload=sequential.
ifeq ($(STACK),laptop)
DEMO := runs/demo
STUDY = -m memory=none,seg_dino shots=14 out=$(DEMO) $(WITH)
else
DEMO := runs/demo-$(STACK)
STUDY = -m stack=$(STACK) memory=none,seg_dino first=3 shots=8 out=$(DEMO) $(WITH)
endif

demo:
	@test -e .venv/.base || echo "Installing into .venv: 3 GB to download, and 6 GB of disk."
	@$(MAKE) --no-print-directory .venv/.base
ifneq ($(STACK),laptop)
	$(BIN)/python rollout.py $(STUDY) --dry-run
	$(BIN)/memreel doctor --check --download stack=$(STACK) memory=seg_dino $(WITH)
endif
	$(BIN)/python rollout.py $(STUDY)
	$(BIN)/memreel score out=$(DEMO) stack=$(STACK) $(WITH)
	$(BIN)/memreel analyze $(DEMO) $(if $(filter laptop,$(STACK)),--judge exact) --save
	$(BIN)/memreel attribute $(DEMO) stack=$(STACK) $(WITH)
	$(BIN)/memreel report $(DEMO)

# The ledger against the paper's memories. WITH takes further settings, such as stories=PATH.
compare: .venv/.base
	$(BIN)/python rollout.py sweep=ledger "out=$(OUT)" $(WITH)
	$(BIN)/memreel score "out=$(OUT)"
	$(BIN)/memreel analyze "$(OUT)"

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs only the Python packages. Its many processes start sooner from bytecode.
test: lint
	$(BIN)/python -m compileall -q adapters analysis generators memories memreel stories testbed
	OMP_NUM_THREADS=1 $(BIN)/pytest $(IN_PARALLEL) -m "not (models or browser or integration)"

# Downloads the laptop models, and builds miniatures of the others.
test-models: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest $(IN_PARALLEL) -m "models and not (browser or integration)"

# Where Chromium cannot be installed these skip, except under CI.
test-browser: setup
	@command -v chromium chromium-browser google-chrome >/dev/null \
	|| { [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null \
	&& apt-get update -qq && apt-get install -y -qq chromium >/dev/null; } \
	|| echo "Chromium is not installed, so the browser tests will skip."
	OMP_NUM_THREADS=1 $(BIN)/pytest $(IN_PARALLEL) -m browser

# The optional models, in an environment of their own that also sees the main one's packages.
.venv/extras/.ready: .venv/.dev locks/extras.txt
	$(BIN)/python -m venv .venv/extras
	echo "import site; site.addsitedir('$$(echo "$$PWD"/.venv/lib/*/site-packages)')" \
	> "$$(echo .venv/extras/lib/*/site-packages)/main.pth"
	$(call locked,extras) .venv/extras/bin/python -m pip install --quiet \
	-r locks/torchvision.in --editable '.[$(EXTRAS)]'
	.venv/extras/bin/python -m pip uninstall --quiet --yes opencv-python
	touch $@

# ImageReward and VBench, which need older libraries than ours.
.venv/research/.ready: adapters/hosted/requirements.txt locks/research.txt locks/vbench.txt
	$(PYTHON) -m venv .venv/research
	$(call locked,research) .venv/research/bin/python -m pip install --quiet \
	-r locks/torchvision.in -r adapters/hosted/requirements.txt
	$(call locked,research) .venv/research/bin/python -m pip install --quiet --no-deps -r locks/vbench.txt
	touch $@

# Launchers, real servers, which start on loopback and end again, and the optional models.
integration: .venv/extras/.ready .venv/research/.ready
	PATH="$$PATH:/usr/sbin" command -v slurmctld >/dev/null || { apt-get update -qq \
	&& DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
	slurmctld slurmd slurm-client munge >/dev/null; }
	kpsewhich booktabs.sty >/dev/null 2>&1 || { apt-get update -qq && DEBIAN_FRONTEND=noninteractive \
	apt-get install -y -qq --no-install-recommends texlive-latex-recommended >/dev/null; }
	OMP_NUM_THREADS=1 $(BIN)/pytest $(IN_PARALLEL) -m integration
	OMP_NUM_THREADS=1 $(BIN)/pytest tests/integration
	OMP_NUM_THREADS=1 .venv/extras/bin/python -m pytest tests/extras
