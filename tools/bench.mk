# The benchmarks. docs/performance.md has their figures and their method.

# The cost and the footprint of recording.

.PHONY: bench-recording
BENCH_TARGETS := bench-recording $(BENCH_TARGETS)

bench-recording: stage peers
	@$(call build-project,benches/recording,$(BUILD)/bench-recording)
	@shopt -s nullglob; PATH="$(STAGE)/bin:$$PATH" $(BUILD)/bench-recording/pairs $(PEERS)/*.so
	@echo; $(BUILD)/bench-recording/latency
	@echo; $(BUILD)/bench-recording/servers
	@echo; $(BUILD)/bench-recording/footprint
	@benches/recording/library-size $(STAGE)/lib/libopmeter.so

# Compares this build with others, such as its parent commit's: LIBRARIES="a.so b.so".
.PHONY: bench-versus
bench-versus: stage
	@$(call build-project,benches/recording,$(BUILD)/bench-recording)
	@$(BUILD)/bench-recording/versus "$(STAGE)/lib/libopmeter.so" $(LIBRARIES)

# The benchmark is only run by hand, so CI checks that it still builds.
.PHONY: test-bench-build
CI_TARGETS += test-bench-build

test-bench-build: stage
	@$(call build-project,benches/recording,$(BUILD)/bench-recording)

# Other profilers, as shared objects that join bench-recording's race.

.PHONY: peers

PEERS := $(BUILD)/peers

peers:
	@benches/peers/build "$(PEERS)"

BENCH_TARGETS += bench-capture
.PHONY: bench-capture

CAPTURE_MODEL ?= $(firstword $(wildcard ../shared/models/vww_96_float.tflite) examples/tflite/lstm_while_if.tflite)
CAPTURE_BENCH := $(BUILD)/benches/capture

bench-capture: stage
	@$(call build-project,benches/capture,$(CAPTURE_BENCH),$(TFLITE_OPTION))
	@"$$(tools/scripts/venv pytest)/bin/python" benches/capture/compare.py --opmeter "$(STAGE)/bin/opmeter" \
		--recorder "$(CAPTURE_BENCH)/record_model" --model "$(CAPTURE_MODEL)" --folder "$(CAPTURE_BENCH)/captures"

BENCH_TARGETS += bench-cost
.PHONY: bench-cost

bench-cost: stage
	@"$$(tools/scripts/venv jax)/bin/python" benches/cost/growth.py "$(STAGE)/lib/libopmeter.so"

.PHONY: bench-litert
BENCH_TARGETS += bench-litert

# How much slower an invoke is through the delegate. ROUNDS=N changes the length of the run.
# Both runtimes export LiteRt functions, so the order of the libraries matters.
bench-litert: stage
	@mkdir -p "$(BUILD)/bench-litert"
	@tflite=$(TFLITE_FOLDER); \
	litert=$$(tools/scripts/venv litert-2.4.1 --site-packages)/ai_edge_litert; \
	$(CC) -std=gnu11 -O2 -Wall -Wextra -Wpedantic -Werror -I"$(STAGE)/include" -Iexamples/tflite \
		benches/litert/*.c -L"$(STAGE)/lib" -L"$$tflite" -L"$$litert" -lopmeter -lLiteRt -llitert-lm -lm \
		-Wl,-rpath,"$(STAGE)/lib:$$tflite:$$litert" -o "$(BUILD)/bench-litert/invoke"
	@"$(BUILD)/bench-litert/invoke" examples/tflite/lstm_while_if.tflite ../shared/models/vww_96_float.tflite \
		$(ROUNDS) 2> >(grep -Ev '^(INFO|WARNING|VERBOSE):' >&2)

.PHONY: bench-llvm
BENCH_TARGETS += bench-llvm

bench-llvm: stage
	@$${PYTHON:-python3} benches/llvm/overhead.py "$(STAGE)" "$(BUILD)/bench-llvm"

.PHONY: bench-report
BENCH_TARGETS += bench-report

bench-report: stage
	@$(CC) -std=gnu11 -O2 -Wall -Wextra -Wpedantic -Werror -I"$(STAGE)/include" benches/report/scaling.c \
		-L"$(STAGE)/lib" -Wl,-rpath,"$(STAGE)/lib" -lopmeter -o "$(BUILD)/bench-report"
	@"$(BUILD)/bench-report"

.PHONY: bench-traces
BENCH_TARGETS += bench-traces

# Needs 1.3 GB in the temporary folder.
bench-traces: stage
	@$${PYTHON:-python3} benches/traces/import_speed.py "$(STAGE)/bin/opmeter" $(BENCH_ARGS)

.PHONY: bench-run
BENCH_TARGETS += bench-run

# HOSTS="openvino memory" chooses among the names at the end of race.py, and ROUNDS=N changes the length.
bench-run: stage
	@$${PYTHON:-python3} benches/run/race.py "$(STAGE)" "$(BUILD)/bench-run" $(HOSTS)
