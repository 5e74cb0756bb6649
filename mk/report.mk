.PHONY: bench-report
BENCH_TARGETS += bench-report

bench-report: stage
	@$(CC) -std=gnu11 -O2 -Wall -Wextra -Wpedantic -Werror -I"$(STAGE)/include" benches/report/scaling.c \
		-L"$(STAGE)/lib" -Wl,-rpath,"$(STAGE)/lib" -lopmeter -o "$(BUILD)/bench-report"
	@"$(BUILD)/bench-report"
