PYTHON ?= python3
BIN := .venv/bin
DEMO := runs/demo
OUT ?= runs/ledger
EXTRAS := faces,places,quality,vision_language
IN_PARALLEL := --numprocesses 2 --dist loadfile --no-loadscope-reorder
# torchvision loads only beside the very build of torch that it was made for.
TORCH_PAIR := torch==2.14.1 torchvision==0.29.1

.PHONY: setup demo compare lint test test-models test-browser integration

setup: .venv/.dev

.venv/.base: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/.dev: .venv/.base
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: .venv/.base
	$(BIN)/python rollout.py -m memory=none,seg_dino shots=14 out=$(DEMO)
	$(BIN)/memreel score out=$(DEMO)
	$(BIN)/memreel analyze $(DEMO) --judge exact --save
	$(BIN)/memreel attribute $(DEMO)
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
.venv/extras/.ready: .venv/.dev
	$(BIN)/python -m venv .venv/extras
	echo "import site; site.addsitedir('$$(echo "$$PWD"/.venv/lib/*/site-packages)')" \
	> "$$(echo .venv/extras/lib/*/site-packages)/main.pth"
	grep -v '^torch==' constraints.txt > .venv/extras/constraints.txt
	.venv/extras/bin/python -m pip install --quiet --constraint .venv/extras/constraints.txt \
	$(TORCH_PAIR) --editable '.[$(EXTRAS)]'
	.venv/extras/bin/python -m pip uninstall --quiet --yes opencv-python
	touch $@

# ImageReward and VBench, which need older libraries than ours.
.venv/research/.ready: adapters/hosted/requirements.txt
	$(PYTHON) -m venv .venv/research
	.venv/research/bin/python -m pip install --quiet $(TORCH_PAIR) -r adapters/hosted/requirements.txt
	.venv/research/bin/python -m pip install --quiet --no-deps vbench==0.1.5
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
