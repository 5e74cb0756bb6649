.PHONY: demo

MODEL := examples/tflite/lstm_while_if.tflite
# The recipes read it from the environment, so that no file name needs quoting.
export DEMO_MODEL = $(call expand-home,$(MODEL))

# Builds only the library: the command and the plugins would make a first run wait longer.
demo: configure
	@[[ -f $$DEMO_MODEL ]] || { echo "make demo: there is no model file at '$$DEMO_MODEL'" >&2; exit 1; }
	@$(CMAKE) --build "$(BUILD)/opmeter" --target opmeter_library
	@DESTDIR= $(CMAKE) --install "$(BUILD)/opmeter" --prefix "$(STAGE)" --component library >/dev/null
	@scripts/venv tflite >/dev/null
	@$(call build-project,examples/tflite,$(BUILD)/demo,$(TFLITE_OPTION))
	@"$(BUILD)/demo/profile_model" "$$DEMO_MODEL"
