# The cost and the footprint of recording.

.PHONY: bench-recording
BENCH_TARGETS := bench-recording $(BENCH_TARGETS)

bench-recording: stage peers
	@$(call build-project,benches/recording,$(BUILD)/bench-recording)
	@shopt -s nullglob; $(BUILD)/bench-recording/pairs $(PEERS)/*.so
	@echo; $(BUILD)/bench-recording/latency
	@echo; $(BUILD)/bench-recording/footprint
	@benches/recording/library-size $(STAGE)/lib/libopmeter.so

# The benchmark is only run by hand, so CI checks that it still builds.
.PHONY: test-bench-build
CI_TARGETS += test-bench-build

test-bench-build: stage
	@$(call build-project,benches/recording,$(BUILD)/bench-recording)
