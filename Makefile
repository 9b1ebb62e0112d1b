CARGO ?= cargo
PYTHON ?= python3
TARGET := $(or $(CARGO_TARGET_DIR),target)
CLHOST := $(TARGET)/release/clhost
VENV := $(TARGET)/venv
WINDOWS := x86_64-pc-windows-gnu
# The command and the C libraries.
NATIVE := --workspace --exclude clhost-python
PREFIX ?= /usr/local

# What the wheel is built with.
PROFILE ?= release
PYTHON_SOURCES := benches integrations python tools

.PHONY: run install dist wheel blender love test test-sample test-tools browser windows package targets api memcheck
.PHONY: cycles soak bench bench-tools lint

## Bakes the terrain into out/.
run:
	$(CARGO) build --release --locked
	@tools/ensure-opencl $(CLHOST)
	$(CLHOST) scripts/terrain.lua --out out

## Installs the command, the C libraries, their header and a pkg-config file.
install:
	$(CARGO) build --release --locked $(NATIVE)
	tools/install $(TARGET)/release "$(PREFIX)" "$(DESTDIR)"

## Packs a Linux tarball and a Windows zip into target/dist, and tries each. Needs zip, MinGW and Wine.
dist:
	$(CARGO) build --release --locked $(NATIVE)
	CARGO="$(CARGO)" tools/dist linux $(TARGET)/release $(TARGET)/dist
	rustup --quiet target add $(WINDOWS)
	$(CARGO) build --release --locked $(NATIVE) --target $(WINDOWS)
	CARGO="$(CARGO)" tools/dist windows $(TARGET)/$(WINDOWS)/release $(TARGET)/dist

## Builds the Python wheel into target/wheels. FOR=windows cross-builds it, and needs MinGW.
wheel: $(VENV)/ready
	$(if $(filter windows,$(FOR)),rustup --quiet target add $(WINDOWS))
	CARGO="$(CARGO)" $(VENV)/bin/python tools/build_wheel.py $(TARGET)/wheels --profile $(PROFILE) \
		$(if $(filter windows,$(FOR)),--target $(WINDOWS))

# The one that has just been built.
WHEEL = $$(ls -t $(TARGET)/wheels/*.whl | head -n 1)

## Zips the Blender add-on with that wheel, into target/blender.
blender: wheel
	$(PYTHON) tools/pack_blender.py $(WHEEL) $(TARGET)/blender

## Plays examples/love. Needs LÖVE.
love:
	$(CARGO) build --release --locked $(NATIVE)
	love examples/love

## Tests on the default device. DRIVERS="pocl rusticl intel m1" tests on each of those instead, and DRIVERS=all on all.
test:
	$(CARGO) build --locked
	@tools/ensure-opencl $(TARGET)/debug/clhost
	@CARGO="$(CARGO)" tools/test $(DRIVERS)

## A few minutes' worth of the tests on PoCL 7, Intel's CPU runtime and the stand-in's devices.
test-sample:
	@CARGO="$(CARGO)" tools/test --sample

## A debug build of the wheel, in a new environment; the add-on in Blender; and the LÖVE game. Needs Python 3.11.
test-tools:
	$(CARGO) build --locked $(NATIVE)
	$(MAKE) blender PROFILE=dev
	CLHOST_BUILT=$(abspath $(TARGET))/debug CLHOST_BLENDER_ZIP=$$(ls -t $(abspath $(TARGET))/blender/*.zip | head -n 1) \
		PYTHON="$(PYTHON)" tools/with-wheel $(WHEEL) -m pytest $(PYTEST)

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

## An idle tick from Python, and a large mesh through the Blender add-on.
bench-tools: wheel
	PYTHON="$(PYTHON)" tools/with-wheel $(WHEEL) benches/in_tools.py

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
	$(VENV)/bin/ruff format --check $(PYTHON_SOURCES) tests
	$(VENV)/bin/ruff check $(PYTHON_SOURCES) tests
	$(VENV)/bin/mypy --strict --cache-dir $(TARGET)/mypy $(PYTHON_SOURCES)
	npm run --silent lint
	shellcheck .ci/run examples/tiles/bake fuzz/run tests/stand_in/build $(filter-out tools/public-api tools/__pycache__ %.py,$(wildcard tools/*))

node_modules/.package-lock.json: package-lock.json
	npm ci --silent

$(TARGET)/raw: benches/raw.c
	mkdir -p $(TARGET)
	$(CC) -O2 -Wall -Wextra -Werror $< -o $@ $(if $(filter Darwin,$(shell uname)),-framework OpenCL,-l:libOpenCL.so.1)

$(VENV)/ready: benches/requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet -r $<
	touch $@
