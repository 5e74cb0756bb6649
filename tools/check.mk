# Checks beyond the plain test suites: linters, conformance, other platforms, sanitizers and fuzzing.

LINT_TARGETS := lint-format lint-clippy lint-header lint-python lint-types lint-shell
.PHONY: lint $(LINT_TARGETS)

LINTERS = $$(tools/scripts/venv lint)/bin
SOURCE_FILES := git ls-files --cached --others --exclude-standard

lint:
	$(call make-each,$(LINT_TARGETS))

lint-format:
	cargo fmt --all --check

lint-clippy:
	cargo clippy --locked --quiet --all-targets -- -D warnings

lint-header:
	cargo test --locked --quiet --test header

lint-python:
	"$(LINTERS)/ruff" check --quiet
	"$(LINTERS)/ruff" format --quiet --check

# A folder at a time, since scripts in different folders may share a name.
lint-types:
	$(SOURCE_FILES) '*.py' ':!tests' | xargs dirname | sort -u | xargs -n 1 "$(LINTERS)/mypy" --config-file tools/mypy.ini --no-error-summary

lint-shell:
	$(SOURCE_FILES) | xargs grep -slIE '^#!.*\b(ba)?sh$$' | xargs "$(LINTERS)/shellcheck"

# `make conformance CASES=DIR` replays a folder of cases against the library.

# The same cases as tests/golden, and those of TFRT, which the project may not hold.
SHARED_GOLDEN := ../shared/golden
CASES ?= $(firstword $(wildcard $(SHARED_GOLDEN)) tests/golden)

.PHONY: conformance conformance-harness test-conformance
TEST_TARGETS += test-conformance

# Cases that exercise a part of a format go to the crate's test program, which is linked beside it.
conformance-harness: stage
	@$(call build-project,c_tests/conformance,$(BUILD)/conformance)
	@tests=$$(cargo test --locked --quiet -p opmeter-report --lib --no-run --message-format=json-render-diagnostics \
		| sed -n 's/.*"executable":"\([^"]*\)".*/\1/p'); \
	ln -sf "$$tests" "$(BUILD)/conformance/rust-tests"

conformance: export CASES := $(call expand-home,$(CASES))
conformance: conformance-harness
	@"$(BUILD)/conformance/conformance" "$$CASES"

test-conformance: conformance-harness
	@c_tests/conformance/self-test "$(BUILD)/conformance/conformance"
	@"$(BUILD)/conformance/conformance" tests/golden
	@if [[ -d $(SHARED_GOLDEN) ]]; then "$(BUILD)/conformance/conformance" $(SHARED_GOLDEN); \
	else echo "SKIPPED: TFRT's golden cases: there is no ../shared beside the checkout"; fi

# The Python tests that need a large tool or a real model, or take long.
.PHONY: test-heavy
CI_TARGETS += test-heavy

test-heavy: stage
	"$$(tools/scripts/venv pytest)/bin/python" -m pytest $(PYTHON_TESTS) -m heavy $(PYTEST_ARGS)

# Programs and libraries of different versions, together.
.PHONY: test-versions run-versions
CI_TARGETS += test-versions

VERSIONS := $(CURDIR)/build/versions

test-versions: stage
	@status=0; release=$$(tools/scripts/first-release) || status=$$?; \
	if ((status == 77)); then echo "SKIPPED: $@: this clone's history lacks the first release"; exit 0; fi; \
	((status == 0)); \
	$(MAKE) --assume-old=stage run-versions FIRST_RELEASE="$$release"

# First c_tests/versions. Then the first release's own tests, against a package that has that
# release's headers and today's libraries.
run-versions: stage
	@env -u MAKEFLAGS python3 c_tests/versions/grow.py "$(VERSIONS)/grown" "$(VERSIONS)/cargo"
	@$(call build-project,c_tests,$(VERSIONS)/pairs,-DOPMETER_TEST_TOPICS=versions \
		-DOPMETER_FIRST_RELEASE="$(FIRST_RELEASE)" -DOPMETER_GROWN="$(VERSIONS)/grown")
	@$(call run-ctest,$(VERSIONS)/pairs)
	@rm -rf "$(VERSIONS)/stage" && mkdir "$(VERSIONS)/stage"
	@cp -a "$(FIRST_RELEASE)/source/include" "$(STAGE)/lib" "$(VERSIONS)/stage"
	@c_tests/versions/copy-first-tests "$(FIRST_RELEASE)" "$(VERSIONS)/first"
	@$(call build-project,$(VERSIONS)/first/source/c_tests,$(VERSIONS)/first/build,\
		-Dopmeter_DIR="$(VERSIONS)/stage/lib/cmake/opmeter" -DOPMETER_TEST_TOPICS="$(TOPIC)")
	@$(call run-ctest,$(VERSIONS)/first/build,$(CTEST_ARGS))

# The tests under sanitizers and Valgrind, with the shared library.
.PHONY: stage-asan test-asan test-asan-hosts test-tsan test-valgrind
CI_TARGETS += test-asan test-asan-hosts test-tsan test-valgrind

# TFLite's own runtime, which `tflite` and `litert` load, is not instrumented, so TSan cannot judge
# it, and it takes minutes under Valgrind. ASan runs those two as well.
OWN_TOPICS := $(filter-out tflite litert conformance versions,$(patsubst c_tests/%/CMakeLists.txt,%,$(wildcard c_tests/*/CMakeLists.txt)))
ASAN := $(CURDIR)/build/asan
TSAN := $(CURDIR)/build/tsan
RUST_HOST = $(shell rustc --print host-tuple)

test-asan test-tsan test-valgrind: export OPMETER_TEST_DIVISOR := 20

# $(call build-checked-tests,FOLDER,TOPICS,COMPILER FLAGS[,OPTIONS])
define build-checked-tests
$(call build-project,c_tests,$(1),-DOPMETER_TEST_LINKAGES=shared \
	-DOPMETER_TEST_TOPICS="$$(echo $(or $(TOPIC),$(2)) | tr ' ' ';')" \
	-DCMAKE_C_FLAGS="-g1 $(3)" -DCMAKE_CXX_FLAGS="-g1 $(3)" $(4))
endef

# $(call stage-instrumented,FOLDER,SANITIZER[,ENVIRONMENT,CARGO OPTIONS]) makes FOLDER/stage, a package
# with an instrumented shared library.
define stage-instrumented
env -u MAKEFLAGS RUSTC_BOOTSTRAP=1 RUSTFLAGS=-Zsanitizer=$(2) $(3) \
	cargo rustc --locked -p opmeter --lib --no-default-features --crate-type cdylib \
	--target $(RUST_HOST) --target-dir "$(1)/cargo" $(4)
@mkdir -p "$(1)/stage/lib"
@cp -a "$(STAGE)/include" "$(1)/stage"
@cp -a "$(STAGE)/lib/cmake" "$(STAGE)/lib/libopmeter.so" "$(1)/stage/lib"
@cp -p "$(1)/cargo/$(RUST_HOST)/debug/libopmeter.so" "$(1)/stage/lib/libopmeter.so.1"
endef

stage-asan: stage
	@$(call stage-instrumented,$(ASAN),address)
	@env -u MAKEFLAGS RUSTC_BOOTSTRAP=1 RUSTFLAGS=-Zsanitizer=address CFLAGS=-fsanitize=address \
		cargo build --locked -p opmeter-attach --target $(RUST_HOST) --target-dir "$(ASAN)/cargo"
	@cp -a "$(STAGE)/bin" "$(ASAN)/stage"
	@mkdir -p "$(ASAN)/stage/lib/opmeter" && cp -a "$(STAGE)/lib/opmeter/python" "$(ASAN)/stage/lib/opmeter"
	@cp -p "$(ASAN)/cargo/$(RUST_HOST)/debug/libopmeter_attach.so" "$(ASAN)/stage/lib"
	@for library in "$(ASAN)"/stage/lib/libopmeter{,_attach}.so; do \
		nm -D "$$library" | grep __asan_report_load >/dev/null || { echo "$$library is not instrumented" >&2; exit 1; }; \
	done

# The adapters read their hosts' objects in place, so they run in the real hosts, on ASan's heap.
test-asan-hosts: stage-asan
	OPMETER_STAGE="$(ASAN)/stage" OPMETER_TEST_ASAN="$$($(CC) -print-file-name=libasan.so)" \
		"$$(tools/scripts/venv pytest)/bin/python" -m pytest $(PYTHON_TESTS) -m sanitized $(PYTEST_ARGS)

# Both sides use the C compiler's runtime, which has UBSan's too. GCC's does not take its allocator's
# locks around a fork, so a child forked among threads can hang in malloc. That rules out
# survive.fork_under_load.
ASAN_FLAGS := -fsanitize=address,undefined -fno-sanitize-recover=all
test-asan: stage-asan
	@$(call build-checked-tests,$(ASAN)/c_tests,,$(ASAN_FLAGS),-Dopmeter_DIR="$(ASAN)/stage/lib/cmake/opmeter")
	@$(call run-ctest,$(ASAN)/c_tests,--exclude-regex fork_under_load $(CTEST_ARGS))

# Rust's standard library is rebuilt too, or its locks would look like races. The programs link
# rustc's TSan runtime in place of the C compiler's, which is older than the Rust side needs.
TSAN_RUNTIME = $(wildcard $(shell rustc --print target-libdir)/librustc*_rt.tsan.a)
TSAN_OPTIONS_FOR_CMAKE = -Dopmeter_DIR="$(TSAN)/stage/lib/cmake/opmeter" \
	-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY -DCMAKE_MODULE_LINKER_FLAGS=-fno-sanitize=all \
	-DCMAKE_EXE_LINKER_FLAGS="-fno-sanitize=all -rdynamic -Wl,--whole-archive,$(TSAN_RUNTIME),--no-whole-archive"

test-tsan: stage
	@$(call need,micromamba); \
	[[ "$(TSAN_RUNTIME)" ]] || exec tools/scripts/skip "$@ needs a Rust toolchain with the TSan runtime"; \
	$(MAKE) --assume-old=stage run-tsan

.PHONY: run-tsan run-valgrind
run-tsan: stage
	@__CARGO_TESTS_ONLY_SRC_ROOT=$$(tools/scripts/rust-source); export __CARGO_TESTS_ONLY_SRC_ROOT; \
	$(call stage-instrumented,$(TSAN),thread,CARGO_PROFILE_DEV_OPT_LEVEL=1,-Zbuild-std -- -Copt-level=0)
	@$(call build-checked-tests,$(TSAN)/c_tests,$(OWN_TOPICS),-fsanitize=thread,$(TSAN_OPTIONS_FOR_CMAKE))
	@$(call run-ctest,$(TSAN)/c_tests,$(CTEST_ARGS))

test-valgrind: stage
	@$(call need,valgrind); \
	$(MAKE) --assume-old=stage run-valgrind

# Valgrind has to be the one that replaces malloc, which rules out the no_memory tests.
VALGRIND := valgrind;--quiet;--error-exitcode=1;--fair-sched=yes;--show-leak-kinds=definite;--errors-for-leak-kinds=definite
ifeq ($(PROFILE),release)
VALGRIND := $(VALGRIND);--suppressions=$(CURDIR)/c_tests/support/valgrind.supp
endif
# In the environment, so that a test can override it.
run-valgrind: export VALGRIND_OPTS := --leak-check=full
run-valgrind: stage
	@$(call build-checked-tests,$(BUILD)/valgrind,$(OWN_TOPICS),,-DCMAKE_TEST_LAUNCHER="$(VALGRIND)")
	@$(call run-ctest,$(BUILD)/valgrind,--exclude-regex no_memory $(CTEST_ARGS))

# Too long for CI. What it has found is in tests/fixtures/fuzz, which `cargo test` replays.
FUZZ_SECONDS ?= 600
# Any of hlo, cost-map, capture, trace, xplane and live; all six by default.
FUZZ_READERS ?=

.PHONY: fuzz
fuzz: stage
	tools/fuzz/run $(FUZZ_SECONDS) $(FUZZ_READERS)
