# Too long for CI. What it has found is in tests/fixtures/fuzz, which `cargo test` replays.
FUZZ_SECONDS ?= 600
# Any of hlo, cost-map, capture and trace; all four by default.
FUZZ_READERS ?=

.PHONY: fuzz
fuzz:
	tools/fuzz/run $(FUZZ_SECONDS) $(FUZZ_READERS)
