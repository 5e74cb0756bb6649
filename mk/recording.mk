# The cost and the footprint of recording.

.PHONY: bench-recording
BENCH_TARGETS := bench-recording $(BENCH_TARGETS)

bench-recording: stage peers
	@$(call build-project,benches/recording,$(BUILD)/bench-recording)
	@shopt -s nullglob; $(BUILD)/bench-recording/pairs $(PEERS)/*.so
	@echo; $(BUILD)/bench-recording/latency
	@echo; $(BUILD)/bench-recording/footprint
	@benches/recording/library-size $(STAGE)/lib/libopmeter.so
