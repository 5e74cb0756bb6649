.PHONY: package wheel test-shipping
CI_TARGETS += test-shipping

DIST ?= $(CURDIR)/build/dist

package: all
	"$(dir $(CMAKE))cpack" --config "$(BUILD)/opmeter/CPackConfig.cmake" -B "$(BUILD)/cpack"
	@mkdir -p "$(DIST)"
	mv "$(BUILD)"/cpack/*.tar.gz "$(DIST)"

wheel: stage
	venv=$$(scripts/venv wheel); cd python; \
	OPMETER_PREFIX="$(STAGE)" "$$venv/bin/hatchling" build --target wheel --directory "$(DIST)"

# The tests that rebuild or repackage the project.
test-shipping: stage
	PROFILE=$(PROFILE) "$$(scripts/venv pytest)/bin/python" -m pytest -m slow $(PYTEST_ARGS)
