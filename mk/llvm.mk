.PHONY: bench-llvm
BENCH_TARGETS += bench-llvm

bench-llvm: stage
	@$${PYTHON:-python3} benches/llvm/overhead.py "$(STAGE)" "$(BUILD)/bench-llvm"
