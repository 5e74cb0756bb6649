.PHONY: abi-baseline

# At a release: makes today's interface the promise that later versions are held to.
abi-baseline: stage
	"$$(scripts/venv abi)/bin/python" scripts/check_abi.py --update "$(STAGE)" c_tests/abi/baseline.txt
	cp include/opmeter.h c_tests/abi/frozen/opmeter.h
