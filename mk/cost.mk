BENCH_TARGETS += bench-cost
.PHONY: bench-cost

bench-cost: stage
	@"$$(scripts/venv jax)/bin/python" benches/cost/growth.py "$(STAGE)/lib/libopmeter.so"
