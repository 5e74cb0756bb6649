"""The manual's examples of `opmeter run` and of the Python package, each on a real host."""

import os
import re

import pytest
from manual import example
from run_hosts import FIXTURES, QUIET_HOSTS

pytestmark = pytest.mark.heavy

# For each host: its environment, its app, the app's arguments, and a word of its report.
HOSTS = {
    "litert": ("litert-2.4.1", "litert.py", ["lstm", "Interpreter"], "WHILE"),
    "pytorch": ("pytorch-2.13.0", "minilm.py", ["pytorch", "minilm", "2"], "encoder.layer.0"),
    "onnxruntime": (
        "onnxruntime-1.32.0",
        "minilm.py",
        ["onnxruntime", "minilm.onnx", "2"],
        "MatMul",
    ),
    "openvino": ("openvino-2026.5.1", "minilm.py", ["openvino", "minilm.onnx", "2"], "MVN"),
    "llama.cpp": ("llama.cpp-9222", "", [], "blk.0.attn"),
}


@pytest.mark.parametrize(
    ("page", "host"),
    [
        ("README.md", "pytorch"),
        ("run.md", "onnxruntime"),
        ("litert.md", "litert"),
        ("pytorch.md", "pytorch"),
        ("onnxruntime.md", "onnxruntime"),
        ("openvino.md", "openvino"),
        ("ggml.md", "llama.cpp"),
    ],
)
def test_the_commands(run, root, stage, venv, host_env, real_model, tmp_path, page, host):
    environment, app, words, expected = HOSTS[host]
    lstm = root / "examples/tflite/lstm_while_if.tflite"
    paths = {"lstm": lambda _: lstm, "minilm": real_model, "minilm.onnx": real_model}
    arguments = ["app", *(str(paths.get(word, str)(word)) for word in words)]
    start = f"import runpy, sys\nsys.argv = {arguments}\nrunpy.run_path('{FIXTURES / app}')"
    (tmp_path / "app.py").write_text(start)
    folders = [stage / "bin", host_env(environment) / "bin"]
    commands = example(page, "sh", "opmeter run")
    if "llama-bench" in commands:
        (tmp_path / "model.gguf").symlink_to(real_model("smollm2.gguf"))
        folders.append(host_env("llama.cpp-9222") / "bin")
    env = QUIET_HOSTS | {"PATH": ":".join(map(str, [*folders, os.environ["PATH"]]))}
    if host == "pytorch":
        (env["PYTHONPATH"],) = venv("models").glob("lib/*/site-packages")
    result = run("sh", "-ec", commands, cwd=tmp_path, env=env)
    pages = "".join(path.read_text() for path in tmp_path.glob("*.html"))
    assert expected in result.stdout + pages and "opmeter: warning" not in result.stderr


def test_the_package(run, stage, venv, host_env, tmp_path):
    (packages,) = venv("models").glob("lib/*/site-packages")
    env = {"PYTHONPATH": f"{stage}/lib/opmeter/python:{packages}"}
    python = host_env("pytorch-2.13.0") / "bin/python"
    result = run(python, "-c", example("python.md", "python"), cwd=tmp_path, env=env)
    assert f"aten::addmm {2 * 64 * 256 * 256}\n" in result.stdout and result.stderr == ""


def test_the_guide(run, stage, venv, host_env, real_model, tmp_path):
    app = example("guide.md", "python")
    name = "sentence-transformers/all-MiniLM-L6-v2"
    (tmp_path / "app.py").write_text(app.replace(name, str(real_model("minilm"))))
    folders = [stage / "bin", host_env("pytorch-2.13.0") / "bin", os.environ["PATH"]]
    (packages,) = venv("models").glob("lib/*/site-packages")
    env = QUIET_HOSTS | {"PATH": ":".join(map(str, folders)), "PYTHONPATH": packages}

    def follow(part, status=0):
        step = example("guide.md", "sh", part)
        return run("sh", "-ec", step, cwd=tmp_path, env=env, status=status).stdout

    cause = follow("opmeter report")
    assert "finding" in cause and "f32[512,384]" in cause.split("Details")[1]
    # A machine too busy for a verdict on each row still shows the total.
    fix = follow("fixed.py", status=None)
    assert re.search(r"improvement +-.*BertModel", fix.split("Largest changes")[0])
    follow("--strict", status=1)
    assert "Regression" in (tmp_path / "comment.md").read_text()
