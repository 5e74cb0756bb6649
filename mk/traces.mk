.PHONY: bench-traces
BENCH_TARGETS += bench-traces

# Needs 1.3 GB in the temporary folder.
bench-traces: stage
	@$${PYTHON:-python3} benches/traces/import_speed.py "$(STAGE)/bin/opmeter" $(BENCH_ARGS)
