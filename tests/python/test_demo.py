"""`make demo`, and its example on models of every kind."""

import shutil

import pytest


@pytest.fixture(scope="module")
def profile_model(compile_c, root, tflite_runtime):
    link = [tflite_runtime, f"-Wl,-rpath,{tflite_runtime.parent}"]
    return compile_c(root / "examples/tflite/profile_model.c", *link)


def test_both_reports_are_printed(run, root, profile_model):
    output = run(profile_model, root / "examples/tflite/lstm_while_if.tflite").stdout
    plain, accelerated = output.split("with XNNPACK")
    assert "WHILE" in plain
    assert "Fully Connected" not in plain
    assert "Fully Connected" in accelerated


def test_a_quantized_model(run, shared, profile_model):
    assert "CONV_2D" in run(profile_model, shared / "models/kws_ref_model.tflite").stdout


def test_inputs_of_other_types(run, root, profile_model):
    assert "GATHER" in run(profile_model, root / "tests/fixtures/tflite/inputs.tflite").stdout


def test_a_model_that_fails_still_gets_its_report(run, root, profile_model):
    result = run(profile_model, root / "tests/fixtures/tflite/divide.tflite", status=1)
    assert "divide.tflite: a run failed" in result.stderr
    assert "DIV" in result.stdout


@pytest.mark.parametrize("size", [0, 3, 100, 100_000, 184_000])
def test_a_truncated_model_is_refused(run, root, profile_model, tmp_path, size):
    model = tmp_path / "cut.tflite"
    model.write_bytes((root / "examples/tflite/lstm_while_if.tflite").read_bytes()[:size])
    assert f"{model}: not a valid TFLite model" in run(profile_model, model, status=1).stderr


def test_a_missing_model_is_named(run, profile_model, tmp_path):
    result = run(profile_model, tmp_path / "absent.tflite", status=1)
    assert "absent.tflite: No such file" in result.stderr


@pytest.mark.slow
def test_make_demo(run, root, tmp_path):
    assert "WHILE" in run("make", "demo", cwd=root).stdout
    model = shutil.copy(root / "tests/fixtures/tflite/gather.tflite", tmp_path / "it's a.tflite")
    assert "GATHER" in run("make", "demo", f"MODEL={model}", cwd=root).stdout
    missing = run("make", "demo", "MODEL=absent.tflite", status=2, cwd=root)
    assert "no model file at 'absent.tflite'" in missing.stderr
