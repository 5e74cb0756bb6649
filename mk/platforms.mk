# The oldest supported Rust, and aarch64 under qemu. One toolchain from conda-forge serves both.
.PHONY: test-minimum-rust test-aarch64 run-aarch64
CI_TARGETS += test-minimum-rust test-aarch64

MINIMUM_RUST := $(shell sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
AARCH64 := $(BUILD)/aarch64
AARCH64_TOOLCHAIN := -DCMAKE_TOOLCHAIN_FILE="$(CURDIR)/cmake/aarch64-linux-gnu.cmake"
MINIMUM_RUST_BIN = $$(scripts/conda-env rust-$(MINIMUM_RUST) --no-deps $(addsuffix =$(MINIMUM_RUST).0,\
	rust rust-std-x86_64-unknown-linux-gnu rust-std-aarch64-unknown-linux-gnu))/bin

test-minimum-rust:
	@command -v micromamba >/dev/null || exec scripts/skip "$@ needs micromamba"; \
	bin=$(MINIMUM_RUST_BIN); \
	PATH="$$bin:$$PATH" cargo check --locked --target-dir build/minimum-rust

test-aarch64: cmake
	@for tool in micromamba aarch64-linux-gnu-gcc aarch64-linux-gnu-g++ qemu-aarch64; do \
		command -v $$tool >/dev/null || exec scripts/skip "$@ needs $$tool"; \
	done; \
	bin=$(MINIMUM_RUST_BIN); \
	PATH="$$bin:$$PATH" $(MAKE) run-aarch64

# Uses the first cargo on PATH, which must have the aarch64 standard library.
run-aarch64: cmake
	@$(CMAKE) -S . -B "$(AARCH64)/opmeter" $(QUIET_CMAKE) $(AARCH64_TOOLCHAIN) \
		-DOPMETER_CARGO="$$(command -v cargo)" -DOPMETER_CARGO_PROFILE=$(PROFILE) \
		-DOPMETER_CARGO_TARGET_DIR="$(CURDIR)/build/minimum-rust" -DCMAKE_INSTALL_LIBDIR=lib \
		-DOPMETER_BUILD_COMMAND=OFF -DOPMETER_BUILD_PLUGINS=OFF >/dev/null
	@$(CMAKE) --build "$(AARCH64)/opmeter"
	@$(CMAKE) --install "$(AARCH64)/opmeter" --prefix "$(AARCH64)/stage" >/dev/null
	@$(call build-project,c_tests,$(AARCH64)/c_tests,$(AARCH64_TOOLCHAIN) \
		-Dopmeter_DIR="$(AARCH64)/stage/lib/cmake/opmeter" -DOPMETER_TEST_TOPICS="$(TOPIC)")
	@$(call run-ctest,$(AARCH64)/c_tests,$(CTEST_ARGS))
