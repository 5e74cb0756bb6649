LINT_TARGETS := lint-format lint-clippy lint-header lint-python lint-types lint-shell
.PHONY: lint $(LINT_TARGETS)

LINTERS = $$(scripts/venv lint)/bin
SOURCE_FILES := git ls-files --cached --others --exclude-standard

lint:
	$(call make-each,$(LINT_TARGETS))

lint-format:
	cargo fmt --check

lint-clippy:
	cargo clippy --locked --quiet --all-targets -- -D warnings
	cargo clippy --locked --quiet --lib --no-default-features -- -D warnings

lint-header:
	cargo test --locked --quiet --test header

lint-python:
	"$(LINTERS)/ruff" check --quiet
	"$(LINTERS)/ruff" format --quiet --check

# A folder at a time, since scripts in different folders may share a name.
lint-types:
	$(SOURCE_FILES) '*.py' ':!tests' | xargs dirname | sort -u | xargs -n 1 "$(LINTERS)/mypy" --no-error-summary

lint-shell:
	$(SOURCE_FILES) | xargs grep -slIE '^#!.*\b(ba)?sh$$' | xargs "$(LINTERS)/shellcheck"
