# What users get: the demo, the tarball, the wheel and the ABI baseline.

.PHONY: demo

MODEL := examples/tflite/lstm_while_if.tflite
# The recipes read it from the environment, so that no file name needs quoting.
export DEMO_MODEL = $(call expand-home,$(MODEL))

# Builds only the library: the command and the plugins would make a first run wait longer.
demo: configure
	@[[ -f $$DEMO_MODEL ]] || { echo "make demo: there is no model file at '$$DEMO_MODEL'" >&2; exit 1; }
	@$(CMAKE) --build "$(BUILD)/opmeter" --target opmeter_library
	@DESTDIR= $(CMAKE) --install "$(BUILD)/opmeter" --prefix "$(STAGE)" --component library >/dev/null
	@tools/scripts/venv tflite >/dev/null
	@$(call build-project,examples/tflite,$(BUILD)/demo,$(TFLITE_OPTION))
	@"$(BUILD)/demo/profile_model" "$$DEMO_MODEL"

.PHONY: shipped package wheel test-shipping

DIST ?= $(CURDIR)/build/dist

# x86_64 or aarch64.
PROCESSOR ?= $(shell uname -m)

# What is handed out links against glibc 2.17, with a compiler from conda-forge.
ifneq ($(shell command -v micromamba),)
SHIPPED_BUILD = $(PLATFORMS)/glibc-$(PROCESSOR)/opmeter
SHIPPED_STAGE = $(PLATFORMS)/glibc-$(PROCESSOR)/stage
shipped: cmake
	PROFILE=$(PROFILE) $(ON) glibc-$(PROCESSOR)
else
SHIPPED_BUILD = $(BUILD)/opmeter
SHIPPED_STAGE = $(STAGE)
shipped: stage
	@[[ $(PROCESSOR) == $$(uname -m) ]] || { echo "Building for $(PROCESSOR) needs micromamba." >&2; exit 1; }
	@echo "There is no micromamba, so the result needs this machine's glibc, and not 2.17." >&2
endif

package: shipped
	"$(dir $(CMAKE))cpack" --config "$(SHIPPED_BUILD)/CPackConfig.cmake" -B "$(BUILD)/cpack"
	@mkdir -p "$(DIST)"
	mv "$(BUILD)"/cpack/*.tar.gz "$(DIST)"

wheel: shipped
	venv=$$(tools/scripts/venv wheel); cd python; \
	OPMETER_PREFIX="$(SHIPPED_STAGE)" "$$venv/bin/hatchling" build --target wheel --directory "$(DIST)"

# The tests that rebuild or repackage the project.
test-shipping: stage
	PROFILE=$(PROFILE) "$$(tools/scripts/venv pytest)/bin/python" -m pytest tests/python -m slow $(PYTEST_ARGS)

.PHONY: abi-baseline

# At a release: makes today's interface the promise that later versions are held to.
# c_tests/abi/frozen/opmeter.h stays the first release's header for ever.
abi-baseline: stage
	"$$(tools/scripts/venv abi)/bin/python" tools/scripts/check_abi.py --update "$(STAGE)" c_tests/abi/baseline.txt
