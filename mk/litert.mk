.PHONY: bench-litert
BENCH_TARGETS += bench-litert

# How much slower an invoke is through the delegate. ROUNDS=N changes the length of the run.
# Both runtimes export LiteRt functions, so the order of the libraries matters.
bench-litert: stage
	@mkdir -p "$(BUILD)/bench-litert"
	@tflite=$(TFLITE_FOLDER); \
	litert=$$(scripts/venv litert-2.4.1 --site-packages)/ai_edge_litert; \
	$(CC) -std=gnu11 -O2 -Wall -Wextra -Wpedantic -Werror -I"$(STAGE)/include" -Iexamples/tflite \
		benches/litert/*.c -L"$(STAGE)/lib" -L"$$tflite" -L"$$litert" -lopmeter -lLiteRt -llitert-lm \
		-Wl,-rpath,"$(STAGE)/lib:$$tflite:$$litert" -o "$(BUILD)/bench-litert/invoke"
	@"$(BUILD)/bench-litert/invoke" examples/tflite/lstm_while_if.tflite ../shared/models/vww_96_float.tflite \
		$(ROUNDS) 2> >(grep -Ev '^(INFO|WARNING|VERBOSE):' >&2)
