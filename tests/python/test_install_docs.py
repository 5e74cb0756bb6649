"""The C and C++ examples in docs/install.md."""

import re

import pytest


@pytest.mark.parametrize("language", ["c", "cpp"])
def test_the_example_runs(run, root, stage, compile_c, tmp_path, language):
    page = (root / "docs/install.md").read_text()
    (code,) = re.findall(rf"^```{language}\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    source = tmp_path / f"example.{language}"
    source.write_text(code)
    assert "CONV_2D" in run(compile_c(source), env={"LD_LIBRARY_PATH": stage / "lib"}).stdout
