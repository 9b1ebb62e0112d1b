CARGO ?= cargo
PYTHON ?= python3
TARGET := $(or $(CARGO_TARGET_DIR),target)
CLHOST := $(TARGET)/release/clhost
VENV := $(TARGET)/venv
WINDOWS := x86_64-pc-windows-gnu
PREFIX ?= /usr/local

.PHONY: run install dist test test-sample browser windows package targets api memcheck cycles soak bench lint

## Bakes the terrain into out/.
run:
	$(CARGO) build --release --locked
	@tools/ensure-opencl $(CLHOST)
	$(CLHOST) scripts/terrain.lua --out out

## Installs the command, the C libraries, their header and a pkg-config file.
install:
	$(CARGO) build --release --locked --workspace
	tools/install $(TARGET)/release "$(PREFIX)" "$(DESTDIR)"

## Packs a Linux tarball and a Windows zip into target/dist, and tries each. Needs zip, MinGW and Wine.
dist:
	$(CARGO) build --release --locked --workspace
	CARGO="$(CARGO)" tools/dist linux $(TARGET)/release $(TARGET)/dist
	rustup --quiet target add $(WINDOWS)
	$(CARGO) build --release --locked --workspace --target $(WINDOWS)
	CARGO="$(CARGO)" tools/dist windows $(TARGET)/$(WINDOWS)/release $(TARGET)/dist

## Tests on the default device. DRIVERS="pocl rusticl intel m1" tests on each of those instead, and DRIVERS=all on all.
test:
	$(CARGO) build --locked
	@tools/ensure-opencl $(TARGET)/debug/clhost
	@CARGO="$(CARGO)" tools/test $(DRIVERS)

## A few minutes' worth of the tests on PoCL 7, Intel's CPU runtime and the stand-in's devices.
test-sample:
	@CARGO="$(CARGO)" tools/test --sample

## The preview, in a headless Chromium. Needs Node.js.
browser: node_modules/.package-lock.json
	$(CARGO) build --locked
	CLHOST_BIN=$(TARGET)/debug/clhost npm test

## Cross-builds for Windows, and tests under Wine. TESTS=quick runs a sample, and TESTS="NAME..." the tests so named.
windows:
	CARGO="$(CARGO)" tools/windows $(TESTS)

## Installs from a git URL and from the packaged crate, and tries each.
package:
	CARGO="$(CARGO)" tools/check-package

## Type-checks for Windows and macOS.
targets:
	CARGO="$(CARGO)" tools/check-targets

## Compares the crate's public API with the released one.
api:
	CARGO="$(CARGO)" tools/check-api

## Runs a sample of the Lua tests under valgrind, on PoCL.
memcheck:
	$(CARGO) build --locked
	tools/memcheck $(TARGET)/debug/clhost

## Has Blender import clhost's meshes, and compares bake.lua with Cycles. Needs Python 3.11, and fetches 400 MB once.
cycles:
	$(CARGO) build --locked
	$(PYTHON) -m venv $(TARGET)/bpy
	$(TARGET)/bpy/bin/pip install --quiet bpy==5.0.1
	$(TARGET)/bpy/bin/python -B tests/python/with_blender.py $(TARGET)/debug/clhost

## The long forms of the random tests.
soak:
	$(CARGO) build --release --locked
	$(CLHOST) tests/lua/graphs.lua -- 10000
	CLHOST_NATIVE=emulate $(CLHOST) tests/lua/graphs.lua -- 10000
	CLHOST_SOAK=5000 $(CARGO) test --locked --test suite generated -- --show-output
	CLHOST_SOAK=500 CLHOST_BIN=$(CLHOST) $(CARGO) test --locked --test suite supervision::soak
	CLHOST_SOAK=100000 CLHOST_BIN=$(CLHOST) $(CARGO) test --locked --test suite wrong_calls
	CLHOST_SOAK=1 CLHOST_TEST_PATHS=own,grouped CLHOST_BIN=$(CLHOST) $(CARGO) test --locked --test suite library::
	CLHOST_SOAK=1000 $(CARGO) test --locked --test suite hosts_come_and_go -- --show-output
	CLHOST_SOAK=500 $(CARGO) test --locked --test suite an_isolated_host_lives_through -- --show-output

## Needs the OpenCL headers. BENCH="--device cpu" passes options to benches/run.py.
bench: $(TARGET)/raw $(VENV)/ready
	$(CARGO) build --release --locked
	OCL_ICD_VENDORS=$${OCL_ICD_VENDORS:-/etc/OpenCL/vendors} $(VENV)/bin/python benches/run.py $(CLHOST) $(TARGET)/raw $(BENCH)
	OCL_ICD_VENDORS=$${OCL_ICD_VENDORS:-/etc/OpenCL/vendors} $(VENV)/bin/python benches/library.py $(CLHOST) $(BENCH)
	$(VENV)/bin/python benches/arrays.py $(CLHOST) $(BENCH)
	$(VENV)/bin/pip install --quiet -r benches/mesh_peers.txt
	$(VENV)/bin/python benches/meshes.py $(CLHOST) $(BENCH)
	$(VENV)/bin/python benches/jobs.py $(CLHOST) $(BENCH)
	$(VENV)/bin/python benches/assets.py $(CLHOST) $(BENCH)
	$(PYTHON) benches/preview.py $(CLHOST) $(BENCH)
	$(PYTHON) benches/files.py $(CLHOST) $(BENCH)
	$(CARGO) bench --locked --bench snapshot --bench tick --bench inputs --bench outputs
	$(CARGO) bench --locked --bench tick -- isolated

## Needs the tools that .ci/run installs.
lint: $(TARGET)/raw $(VENV)/ready node_modules/.package-lock.json
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings
	$(CARGO) clippy --locked --no-default-features -- --cfg fuzzing -D warnings
	$(CARGO) fmt --manifest-path fuzz/Cargo.toml --check
	$(CARGO) fmt --manifest-path tools/public-api/Cargo.toml --check
	clang-format --dry-run --Werror benches/*.c examples/*.c examples/*.cs tests/c/*.[ch] tests/stand_in/*.[ch] tests/wine/*.c
	cppcheck --quiet --error-exitcode=1 --enable=warning,portability -I include benches examples tests/c tests/stand_in tests/wine
	stylua --check benches examples scripts src stdlib tests
	luacheck --quiet benches examples scripts src stdlib tests
	lua-language-server --check . --checklevel Warning --logpath $(TARGET)/luals
	$(VENV)/bin/ruff format --check benches tests/python tools
	$(VENV)/bin/ruff check benches tests/python tools
	$(VENV)/bin/mypy --strict --cache-dir $(TARGET)/mypy benches tools
	npm run --silent lint
	shellcheck .ci/run examples/tiles/bake fuzz/run tests/stand_in/build $(filter-out tools/public-api %.py,$(wildcard tools/*))

node_modules/.package-lock.json: package-lock.json
	npm ci --silent

$(TARGET)/raw: benches/raw.c
	mkdir -p $(TARGET)
	$(CC) -O2 -Wall -Wextra -Werror $< -o $@ $(if $(filter Darwin,$(shell uname)),-framework OpenCL,-l:libOpenCL.so.1)

$(VENV)/ready: benches/requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet -r $<
	touch $@
