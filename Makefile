# The front door. CMake drives cargo; this file fetches the tools and names the common jobs.
# The make files in tools/ add their own targets, and append to TEST_TARGETS, BENCH_TARGETS and CI_TARGETS.

SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c
MAKEFLAGS += --no-print-directory
# Targets share build folders, and benchmarks need the machine to themselves.
.NOTPARALLEL:

# release, or dev for a quick unoptimized build.
PROFILE ?= release
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
CARGO_TARGET_DIR ?= $(CURDIR)/target
# Limits test-c to c_tests/TOPIC, and test-python and test-heavy to tests/python/test_TOPIC*.py.
TOPIC :=
PYTHON_TESTS = $(if $(TOPIC),tests/python/test_$(TOPIC)*.py,tests/python)

BUILD := $(CURDIR)/build/$(PROFILE)
STAGE := $(CURDIR)/build/stage
CMAKE := $(CURDIR)/.tools/cmake/bin/cmake
CTEST := $(CURDIR)/.tools/cmake/bin/ctest
QUIET_CMAKE := --no-warn-unused-cli -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF

# Shell text for the folder of the TFLite C API's library, which it installs on first use.
TFLITE_FOLDER = $$(tools/scripts/venv tflite --site-packages)/litert_lm
TFLITE_OPTION = -DTFLITE_LIBRARY="$(TFLITE_FOLDER)/liblitert-lm.so"

# $(call expand-home,PATH): some shells leave the ~ of NAME=~/x alone.
expand-home = $(patsubst ~/%,$(HOME)/%,$(1))

# $(call need,PROGRAMS) ends the recipe's shell, and says why, unless all are installed.
need = for tool in $(1); do command -v $$tool >/dev/null || exec tools/scripts/skip "$@ needs $$tool"; done

TEST_TARGETS := test-rust test-c test-python
BENCH_TARGETS :=
# Checks too slow for `make test`. .ci/run runs them.
CI_TARGETS :=

# $(call build-project,SOURCE,FOLDER[,OPTIONS]) builds a CMake project against the staged package.
define build-project
$(CMAKE) -S "$(1)" -B "$(2)" $(QUIET_CMAKE) -DCMAKE_PREFIX_PATH="$(STAGE)" $(3) >/dev/null
$(CMAKE) --build "$(2)" --parallel $(JOBS)
endef

# $(call run-ctest,FOLDER[,OPTIONS]) runs a folder's tests and says why any were skipped.
define run-ctest
$(CTEST) --test-dir "$(1)" --output-on-failure --no-tests=error --parallel $(JOBS) $(2)
@grep -h '^SKIPPED: ' "$(1)/Testing/Temporary/LastTest.log" | sort -u || true
endef

# $(call make-each,TARGETS) makes every target even if one fails, then names those that did.
define make-each
@failed=; for target in $(1); do \
	echo "== make $$target"; $(MAKE) --assume-old=stage $$target || failed+=" $$target"; \
done; \
if [[ $$failed ]]; then echo "FAILED:$$failed" >&2; exit 1; fi
endef

.PHONY: all cmake configure stage install test test-rust test-c test-python bench test-slow header clean

all: configure
	@$(CMAKE) --build "$(BUILD)/opmeter"

include tools/check.mk tools/platforms.mk tools/bench.mk tools/ship.mk

cmake:
	@tools/scripts/venv cmake >/dev/null

configure: cmake
	@$(CMAKE) -S . -B "$(BUILD)/opmeter" $(QUIET_CMAKE) -DCMAKE_INSTALL_LIBDIR=lib \
		-DOPMETER_CARGO_PROFILE=$(PROFILE) -DOPMETER_CARGO_TARGET_DIR="$(CARGO_TARGET_DIR)" >/dev/null

# Tests, examples and benchmarks all use this installed copy, as a user would.
stage: all
	@DESTDIR= $(CMAKE) --install "$(BUILD)/opmeter" --prefix "$(STAGE)" >/dev/null

install: all
	$(CMAKE) --install "$(BUILD)/opmeter" --prefix "$(call expand-home,$(PREFIX))"

test: stage
	$(call make-each,$(TEST_TARGETS))

test-slow: stage
	$(call make-each,$(CI_TARGETS))

bench: stage
	$(call make-each,$(BENCH_TARGETS))

test-rust:
	cargo test --locked --quiet

test-c: stage
	@$(call build-project,c_tests,$(BUILD)/c_tests,-DOPMETER_TEST_TOPICS="$(TOPIC)")
	@$(call run-ctest,$(BUILD)/c_tests,$(CTEST_ARGS))

test-python: stage
	"$$(tools/scripts/venv pytest)/bin/python" -m pytest $(PYTHON_TESTS) $(PYTEST_ARGS)

header:
	OPMETER_UPDATE_HEADER=1 cargo test --locked --test header

# Keeps .tools, which holds only downloads.
clean:
	rm -rf build target
