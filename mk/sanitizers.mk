# The C and C++ tests under sanitizers and Valgrind, linked with the shared library.
.PHONY: test-asan test-tsan test-valgrind
CI_TARGETS += test-asan test-tsan test-valgrind

# TFLite's own runtime, which `tflite` and `litert` load, is not instrumented, so TSan cannot judge
# it, and it takes minutes under Valgrind. ASan runs those two as well.
OWN_TOPICS := $(filter-out tflite litert conformance,$(patsubst c_tests/%/CMakeLists.txt,%,$(wildcard c_tests/*/CMakeLists.txt)))
ASAN := $(CURDIR)/build/asan
TSAN := $(CURDIR)/build/tsan
RUST_HOST = $(shell rustc --print host-tuple)
RUST_VERSION = $(word 2,$(shell rustc --version))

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

# Both sides use the C compiler's runtime, which has UBSan's too. GCC's does not take its allocator's
# locks around a fork, so a child forked among threads can hang in malloc. That rules out
# survive.fork_under_load.
ASAN_FLAGS := -fsanitize=address,undefined -fno-sanitize-recover=all
test-asan: stage
	@$(call stage-instrumented,$(ASAN),address)
	@nm -D "$(ASAN)/stage/lib/libopmeter.so" | grep __asan_report_load >/dev/null || \
		{ echo "the library is not instrumented" >&2; exit 1; }
	@$(call build-checked-tests,$(ASAN)/c_tests,,$(ASAN_FLAGS),-Dopmeter_DIR="$(ASAN)/stage/lib/cmake/opmeter")
	@$(call run-ctest,$(ASAN)/c_tests,--exclude-regex fork_under_load $(CTEST_ARGS))

# Rust's standard library is rebuilt too, or its locks would look like races. The programs link
# rustc's TSan runtime in place of the C compiler's, which is older than the Rust side needs.
TSAN_RUNTIME = $(wildcard $(shell rustc --print target-libdir)/librustc*_rt.tsan.a)
TSAN_OPTIONS_FOR_CMAKE = -Dopmeter_DIR="$(TSAN)/stage/lib/cmake/opmeter" \
	-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY -DCMAKE_MODULE_LINKER_FLAGS=-fno-sanitize=all \
	-DCMAKE_EXE_LINKER_FLAGS="-fno-sanitize=all -rdynamic -Wl,--whole-archive,$(TSAN_RUNTIME),--no-whole-archive"

test-tsan: stage
	@command -v micromamba >/dev/null || exec scripts/skip "$@ needs micromamba"; \
	[[ "$(TSAN_RUNTIME)" ]] || exec scripts/skip "$@ needs a Rust toolchain with the TSan runtime"; \
	$(MAKE) --assume-old=stage run-tsan

.PHONY: run-tsan run-valgrind
run-tsan: stage
	@source=$$(scripts/conda-env rust-src-$(RUST_VERSION) --no-deps rust-src=$(RUST_VERSION)); \
	export __CARGO_TESTS_ONLY_SRC_ROOT="$$source/lib/rustlib/src/rust/library"; \
	$(call stage-instrumented,$(TSAN),thread,CARGO_PROFILE_DEV_OPT_LEVEL=1,-Zbuild-std -- -Copt-level=0)
	@$(call build-checked-tests,$(TSAN)/c_tests,$(OWN_TOPICS),-fsanitize=thread,$(TSAN_OPTIONS_FOR_CMAKE))
	@$(call run-ctest,$(TSAN)/c_tests,$(CTEST_ARGS))

test-valgrind: stage
	@command -v valgrind >/dev/null || exec scripts/skip "$@ needs valgrind"; \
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
