CARGO ?= cargo
PYTHON ?= python3
TARGET := $(or $(CARGO_TARGET_DIR),target)
CLHOST := $(TARGET)/release/clhost
VENV := $(TARGET)/venv

.PHONY: run test soak bench lint

## Bakes the terrain into out/.
run:
	$(CARGO) build --release --locked
	@tools/ensure-opencl $(CLHOST)
	$(CLHOST) scripts/terrain.lua --out out

## Tests on the default device. DRIVERS="pocl rusticl oclgrind" tests on each of those instead.
test:
	$(CARGO) build --locked
	@tools/ensure-opencl $(TARGET)/debug/clhost
	@CARGO="$(CARGO)" tools/test $(DRIVERS)

## The long forms of the random tests.
soak:
	$(CARGO) build --release --locked
	$(CLHOST) tests/lua/graphs.lua -- 10000
	CLHOST_NATIVE=emulate $(CLHOST) tests/lua/graphs.lua -- 10000
	CLHOST_SOAK=500 CLHOST_BIN=$(CLHOST) $(CARGO) test --locked --test suite supervision::soak

## Needs the OpenCL headers. BENCH="--device cpu" passes options to benches/run.py.
bench: $(TARGET)/raw $(VENV)/ready
	$(CARGO) build --release --locked
	OCL_ICD_VENDORS=$${OCL_ICD_VENDORS:-/etc/OpenCL/vendors} $(VENV)/bin/python benches/run.py $(CLHOST) $(TARGET)/raw $(BENCH)
	OCL_ICD_VENDORS=$${OCL_ICD_VENDORS:-/etc/OpenCL/vendors} $(VENV)/bin/python benches/library.py $(CLHOST) $(BENCH)
	$(CARGO) bench --locked --bench snapshot

## Needs luacheck, stylua and lua-language-server.
lint: $(TARGET)/raw $(VENV)/ready
	$(CARGO) fmt --check
	$(CARGO) clippy --locked --all-targets -- -D warnings
	$(CARGO) clippy --locked --no-default-features -- -D warnings
	stylua --check benches scripts src stdlib tests
	luacheck --quiet benches scripts src stdlib tests
	lua-language-server --check . --checklevel Warning --logpath $(TARGET)/luals
	$(VENV)/bin/ruff format --check benches
	$(VENV)/bin/ruff check benches
	$(VENV)/bin/mypy --strict --cache-dir $(TARGET)/mypy benches
	shellcheck .ci/run tools/*

$(TARGET)/raw: benches/raw.c
	mkdir -p $(TARGET)
	$(CC) -O2 -Wall -Wextra -Werror $< -o $@ $(if $(filter Darwin,$(shell uname)),-framework OpenCL,-l:libOpenCL.so.1)

$(VENV)/ready: benches/requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet -r $<
	touch $@
