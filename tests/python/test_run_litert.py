"""LiteRT and TFLite under `opmeter run`."""

import json

import pytest
from run_hosts import FIXTURES, runs_of, total, warnings_of

EXPLICIT = """
    import numpy, sys
    from ai_edge_litert.interpreter import Interpreter, load_delegate

    delegate = load_delegate(sys.argv[2], {"output": "own.json"})
    interpreter = Interpreter(sys.argv[1], None, [delegate])
    interpreter.allocate_tensors()
    for _ in range(5):
        for tensor in interpreter.get_input_details():
            interpreter.set_tensor(tensor["index"], numpy.ones(tensor["shape"], tensor["dtype"]))
        interpreter.invoke()
"""


@pytest.fixture(scope="module")
def model(root):
    return root / "examples/tflite/lstm_while_if.tflite"


@pytest.fixture
def build(root, run, tmp_path):
    """Builds a program that does not link opmeter."""

    def program(runtime, *sources):
        includes = f"-I{root}/examples/tflite", f"-I{root}/benches/litert"
        link = f"-L{runtime.parent}", f"-l:{runtime.name}", f"-Wl,-rpath,{runtime.parent}"
        run(
            "cc", "-Wall", "-Wextra", "-Werror", *includes, *sources, *link, "-o", tmp_path / "host"
        )
        return tmp_path / "host"

    return program


def check_full_report(report):
    assert runs_of(report) == {("lstm_while_if", ""): 4}
    assert total(report["ops"], "count")["WHILE"] == 4
    # The loop takes 16 steps, whose product is of 1x96 and 96x256.
    assert report["totals"][0]["total_flops"] > 4 * 16 * 2 * 96 * 256
    assert warnings_of(report) == ""


@pytest.mark.parametrize("runtime", ["litert-2.4.1", "litert-2.1.0", "tflite-runtime-2.14.0"])
@pytest.mark.sanitized
def test_an_interpreter_in_python(unchanged, venv, model, runtime):
    python = venv(runtime) / "bin/python"
    check_full_report(unchanged(python, FIXTURES / "litert.py", model, "Interpreter").report)


@pytest.mark.parametrize("runtime", ["litert-2.4.1", "litert-2.2.0"])
def test_a_compiled_model_in_python(unchanged, venv, model, runtime):
    report = unchanged(
        venv(runtime) / "bin/python", FIXTURES / "litert.py", model, "CompiledModel"
    ).report
    check_full_report(report)
    assert any(partition["inner_op_count"] for partition in report["partitions"])


@pytest.mark.parametrize("launcher", [["PYTHONPATH=."], ["-u", "PYTHONPATH"]])
def test_a_launcher_may_set_the_python_path(unchanged, venv, model, launcher):
    python = venv("litert-2.4.1") / "bin/python"
    command = "env", *launcher, python, FIXTURES / "litert.py", model, "Interpreter"
    check_full_report(unchanged(*command).report)


def test_an_older_compiled_model_runs_and_is_explained(unchanged, venv, model):
    result = unchanged(
        venv("litert-2.1.0") / "bin/python", FIXTURES / "litert.py", model, "CompiledModel"
    )
    assert "CompiledModel is not profiled in LiteRT 2.1.0" in result.stderr


@pytest.mark.parametrize("xnnpack", [[], ["xnnpack"]])
@pytest.mark.sanitized
def test_an_interpreter_in_c(unchanged, build, tflite_runtime, model, xnnpack):
    report = unchanged(build(tflite_runtime, FIXTURES / "interpreter.c"), model, *xnnpack).report
    check_full_report(report)
    assert not xnnpack or any(partition["inner_op_count"] for partition in report["partitions"])


@pytest.mark.sanitized
def test_a_compiled_model_in_c(unchanged, build, root, venv, model):
    (runtime,) = venv("litert-2.4.1").glob("lib/*/site-packages/ai_edge_litert/libLiteRt.so")
    program = build(runtime, FIXTURES / "compiled.c", root / "benches/litert/compiled_model.c")
    check_full_report(unchanged(program, model).report)


def test_rows_are_those_of_a_programs_own_delegate_which_counts_once(
    attached, script, venv, model, library, tmp_path
):
    def rows(report):
        return sorted(
            (op["type"], op["name"], op["count"], op["flops"] or 0) for op in report["ops"]
        )

    python = venv("litert-2.4.1") / "bin/python"
    with_its_own = attached(python, script(EXPLICIT), model, library).report
    own = json.loads((tmp_path / "own.json").read_text())
    without = attached(
        python, script(EXPLICIT.replace("[delegate]", "None")), model, library
    ).report
    assert rows(with_its_own) == rows(own) == rows(without) != []


@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.sanitized
def test_the_workers_of_a_pool_are_merged_without_alarm(attached, script, venv, model, method):
    pool = script("""
        import multiprocessing, sys
        from ai_edge_litert.interpreter import Interpreter

        def work(_):
            interpreter = Interpreter(sys.argv[1])
            interpreter.allocate_tensors()
            for _ in range(5):
                interpreter.invoke()

        if __name__ == "__main__":
            work(0)
            with multiprocessing.get_context(sys.argv[2]).Pool(2) as pool:
                pool.map(work, range(6))
    """)
    report = attached(venv("litert-2.4.1") / "bin/python", pool, model, method).report
    assert runs_of(report) == {("lstm_while_if", ""): 7 * 4}
    assert "process_died" not in [warning["key"] for warning in report["warnings"]]
