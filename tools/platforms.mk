# Other platforms. tools/platforms/stage builds for one, and tests/python/test_platforms.py looks at the results.

PLATFORM_TARGETS := test-minimum-rust test-aarch64 test-musl test-windows test-shipping
.PHONY: $(PLATFORM_TARGETS) test-platforms build-platforms run-platform-c-tests

ON := tools/platforms/stage
PLATFORMS := $(CURDIR)/build/platforms
# They need no runtime for their platform.
PORTABLE_TOPICS := $(subst $() ,;,$(OWN_TOPICS))

WINDOWS_CARGO_TEST := $(ON) windows cargo test --locked --quiet --target x86_64-pc-windows-gnu --workspace --exclude opmeter-attach

test-platforms: stage
	$(call make-each,$(PLATFORM_TARGETS))

# Does the compiling of test-platforms ahead of it, for a machine with time to spare beside other tests.
build-platforms:
	@for platform in glibc-{x86_64,aarch64}; do PROFILE=$(PROFILE) $(ON) $$platform; done
	@for platform in windows musl macos-{aarch64,x86_64} android msvc; do PROFILE=dev $(ON) $$platform; done
	@$(WINDOWS_CARGO_TEST) --no-run

# Their libraries are not optimized.
test-musl test-windows: export OPMETER_TEST_DIVISOR := 20

# The tools for aarch64 have the oldest supported Rust.
test-minimum-rust:
	@$(call need,micromamba); $(ON) glibc-aarch64 cargo check --locked

# The library that ships, under qemu.
test-aarch64:
	@$(call need,micromamba aarch64-linux-gnu-gcc aarch64-linux-gnu-g++ qemu-aarch64); \
	PROFILE=$(PROFILE) $(ON) glibc-aarch64; \
	CMAKE_TOOLCHAIN_FILE="$(CURDIR)/cmake/aarch64-linux-gnu.cmake" $(MAKE) run-platform-c-tests PLATFORM=glibc-aarch64

test-musl:
	@$(call need,micromamba /lib/ld-musl-x86_64.so.1); \
	PROFILE=dev $(ON) musl; \
	$(ON) musl $(MAKE) run-platform-c-tests PLATFORM=musl

test-windows:
	@$(call need,micromamba x86_64-w64-mingw32-g++-posix wine); \
	PROFILE=dev $(ON) windows; \
	$(ON) windows $(MAKE) run-platform-c-tests PLATFORM=windows; \
	$(WINDOWS_CARGO_TEST)

run-platform-c-tests: cmake
	@$(call build-project,c_tests,$(PLATFORMS)/$(PLATFORM)/c_tests,-DOPMETER_TEST_TOPICS="$(or $(TOPIC),$(PORTABLE_TOPICS))" \
		-Dopmeter_DIR="$(PLATFORMS)/$(PLATFORM)/stage/lib/cmake/opmeter")
	@$(call run-ctest,$(PLATFORMS)/$(PLATFORM)/c_tests,$(CTEST_ARGS))
