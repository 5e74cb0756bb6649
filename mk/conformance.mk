# `make conformance CASES=DIR` replays a folder of cases against the library.

GOLDEN := ../shared/golden
CASES ?= $(GOLDEN)

.PHONY: conformance conformance-harness test-conformance
TEST_TARGETS += test-conformance

# Cases that exercise a part of a format go to the crate's test program, which is linked beside it.
conformance-harness: stage
	@$(call build-project,c_tests/conformance,$(BUILD)/conformance)
	@tests=$$(cargo test --locked --quiet -p opmeter-report --lib --no-run --message-format=json-render-diagnostics \
		| sed -n 's/.*"executable":"\([^"]*\)".*/\1/p'); \
	ln -sf "$$tests" "$(BUILD)/conformance/rust-tests"

conformance: export CASES := $(call expand-home,$(CASES))
conformance: conformance-harness
	@"$(BUILD)/conformance/conformance" "$$CASES"

test-conformance: conformance-harness
	@c_tests/conformance/self-test "$(BUILD)/conformance/conformance"
	@if [[ -d $(GOLDEN) ]]; then "$(BUILD)/conformance/conformance" $(GOLDEN); \
	else echo "SKIPPED: upstream's golden cases: there is no ../shared beside the checkout"; fi
