# Each target sets up what it needs inside this folder. All that it takes is python3 with pip.

UV := .tools/bin/uv
BIN := .venv/bin
INSTALL := $(UV) pip install --quiet --python .venv --constraints constraints.txt

.PHONY: demo test lint bench models constraints

# A simulated dive, with alarms on screen.
demo: .venv/.base
	@$(BIN)/keelwatch demo

# Tests on real recordings run only if KEELWATCH_DATA names their folder.
test: lint $(if $(shell command -v npm),.tools/signalk/.installed)
	$(BIN)/pytest --numprocesses auto --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Speed beside the alternatives. It needs KEELWATCH_DATA, and about half an hour of a quiet machine.
bench: .venv/.dev build/peers/.installed
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks.speed

build/peers/.installed: benchmarks/speed/peers.txt | $(UV)
	$(UV) venv --quiet --clear $(@D)
	$(UV) pip install --quiet --python $(@D) --requirements $<
	@touch $@

# Train the shipped bundles again.
train = $(BIN)/keelwatch train $(1) $(2) -o models/$(1) --about docs/cards/$(1).md
models: .venv/.dev
	@test -d "$(KEELWATCH_DATA)/haizhe" || \
		{ echo "Set KEELWATCH_DATA to the folder that holds haizhe/." >&2; exit 1; }
	rm -rf build/simulated-auv
	$(BIN)/keelwatch simulate -o build/simulated-auv
	$(BIN)/python -m benchmarks.manifests build
	$(call train,simulated-auv,build/simulated-auv)
	$(call train,haizhe,"$(KEELWATCH_DATA)/haizhe")
	$(call train,bearing,build/bearing.csv)
	$(call train,pump,build/pump.csv)
	$(call train,inverter,build/inverter.csv)

# Pin the latest release of every library, for all platforms at once.
constraints: $(UV)
	$(UV) pip compile pyproject.toml --quiet --upgrade --universal --all-extras --group dev \
		--no-annotate --custom-compile-command "make constraints" --output-file constraints.txt

$(UV):
	PIP_ROOT_USER_ACTION=ignore python3 -m pip install --quiet --target .tools \
		--constraint constraints.txt uv

# uv finds or fetches the Python that .python-version names.
.venv/pyvenv.cfg: | $(UV)
	$(UV) venv --quiet .venv

.venv/.base: .venv/pyvenv.cfg pyproject.toml constraints.txt | $(UV)
	$(INSTALL) --editable .
	@touch $@

.venv/.dev: .venv/.base
	@echo "Installing the development tools and PyTorch, which is a few GB."
	$(INSTALL) --editable ".[all]" --group dev
	@touch $@

# The Signal K server that tests start. Without npm, those tests skip.
.tools/signalk/.installed: tests/servers/package.json
	install -D -m 644 $< $(@D)/package.json
	npm install --prefix $(@D) --ignore-scripts --omit=optional --no-audit --no-fund --loglevel=error
	@touch $@
