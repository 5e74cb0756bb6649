# Other profilers, as shared objects that join bench-recording's race.

.PHONY: peers

PEERS := $(BUILD)/peers

peers:
	@benches/peers/build "$(PEERS)"
