BENCH_TARGETS += bench-capture
.PHONY: bench-capture

CAPTURE_MODEL ?= $(firstword $(wildcard ../shared/models/vww_96_float.tflite) examples/tflite/lstm_while_if.tflite)
CAPTURE_BENCH := $(BUILD)/benches/capture

bench-capture: stage
	@$(call build-project,benches/capture,$(CAPTURE_BENCH),$(TFLITE_OPTION))
	@"$$(scripts/venv pytest)/bin/python" benches/capture/compare.py --opmeter "$(STAGE)/bin/opmeter" \
		--recorder "$(CAPTURE_BENCH)/record_model" --model "$(CAPTURE_MODEL)" --folder "$(CAPTURE_BENCH)/captures"
