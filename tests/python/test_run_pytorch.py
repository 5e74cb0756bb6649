"""PyTorch, under `opmeter run` and from the Python package."""

import json

import pytest
from run_hosts import FIXTURES, MINILM_FLOPS, PROJECTION, runs_of, total, warnings_of

pytestmark = pytest.mark.heavy

PRELUDE = """
    import json, threading
    import torch
    from torch import nn
    from torch.nn import functional

    torch.manual_seed(0)
"""


@pytest.fixture(params=["2.13.0", "2.7.1"])
def python(request, host_env):
    return host_env(f"pytorch-{request.param}") / "bin/python"


def aten(ops):
    return [op for op in ops if op["type"].startswith("aten::")]


def test_minilm_is_unchanged_and_agrees_with_pytorchs_profiler(
    unchanged, python, real_model, venv, tmp_path, check_minilm_layers
):
    (packages,) = venv("models").glob("lib/*/site-packages")
    command = python, FIXTURES / "minilm.py", "pytorch", real_model("minilm"), "4", "counts.json"
    result = unchanged(*command, env={"PYTHONPATH": packages})
    report = result.report
    check_minilm_layers(result.capture, "BertModel (pytorch)")
    assert runs_of(report) == {("BertModel (pytorch)", ""): 3}
    ops = [op for op in report["ops"] if op["model"]]
    own = json.loads((tmp_path / "counts.json").read_text())
    assert total(aten(ops), "count") == {name: 3 * count for name, count in own.items()}
    assert sum(total(ops, "total_flops").values()) == 3 * MINILM_FLOPS
    assert (
        total(ops, "total_flops", "layer")["encoder.layer.5.attention.self.key"] == 3 * PROJECTION
    )
    details = {(one["type"], one["detail"]) for one in report["details"]}
    assert ("aten::addmm", "f32[1536] f32[32,384] f32[384,1536]") in details
    assert warnings_of(report) == "" and set(report["losses"]) <= {"timeline_dropped"}


@pytest.mark.sanitized
def test_flops_equal_hand_formulas_at_one_level(with_package, python):
    found = with_package(
        python,
        PRELUDE,
        """
        import opmeter

        def ones(*dims):
            return torch.ones(dims, requires_grad=True)

        def forward_and_backward(call):
            with opmeter.profile() as forward:
                result = call().sum()
            with opmeter.profile() as backward:
                result.backward()
            return [sum(op["total_flops"] or 0 for op in p.ops) for p in (forward, backward)]

        calls = {
            "linear": lambda: functional.linear(ones(2, 3, 5), ones(7, 5), ones(7)),
            "einsum": lambda: torch.einsum("bij,bjk->bik", ones(2, 3, 5), ones(2, 5, 7)),
            "tiny": lambda: functional.conv2d(ones(1, 4, 9, 7), ones(6, 2, 3, 2), None, 2, 1, 1, 2),
            "large": lambda: functional.conv2d(ones(2, 3, 96, 96), ones(8, 3, 3, 3), None, 2, 0, 2),
            "1d": lambda: functional.conv1d(ones(2, 3, 10), ones(4, 3, 3), padding="same"),
            "3d": lambda: functional.conv3d(ones(1, 2, 4, 5, 6), ones(3, 2, 2, 2, 2)),
            "transposed": lambda: functional.conv_transpose2d(
                ones(2, 3, 4, 5), ones(3, 7, 2, 2), stride=2
            ),
            "attention": lambda: functional.scaled_dot_product_attention(
                ones(2, 3, 5, 8), ones(2, 3, 7, 8), ones(2, 3, 7, 8)
            ),
        }
        print(json.dumps({name: forward_and_backward(call) for name, call in calls.items()}))
    """,
    )
    scores = 2 * (2 * 3 * 5 * 7) * 8
    assert found.pop("attention") == [2 * scores, 5 * scores]
    forward = {
        "linear": 2 * 6 * 5 * 7,
        "einsum": 2 * 6 * 5 * 7,
        "tiny": 2 * (6 * 5 * 4) * (2 * 3 * 2),
        "large": 2 * (2 * 8 * 46 * 46) * 27,
        "1d": 2 * (2 * 4 * 10) * 9,
        "3d": 2 * (3 * 3 * 4 * 5) * 16,
        "transposed": 2 * (2 * 3 * 4 * 5) * 28,
    }
    assert found == {name: [flops, 2 * flops] for name, flops in forward.items()}


def test_an_op_that_calls_itself_counts_once_however_rows_are_summed(with_package, python):
    found = with_package(
        python,
        PRELUDE,
        """
        import opmeter
        from torch.utils.flop_counter import FlopCounterMode

        x, sums = torch.ones(8, 8), []
        compiled = torch.compile(nn.Linear(8, 8), backend="aot_eager")
        for mode, call in [
            (torch.autocast("cpu"), lambda: torch.mm(x, x)),
            (FlopCounterMode(display=False), lambda: x @ x),
            (torch.no_grad(), lambda: torch.vmap(functional.linear, (0, None))(x, x)),
            (torch.no_grad(), lambda: compiled(x)),
        ]:
            with opmeter.profile() as p, mode:
                call()
            costed = [op for op in p.ops if op["flops"]]
            sums += [sum(op["total_flops"] for op in costed)]
            sums += [sum(op["count"] * op["flops"] for op in costed)]
        print(json.dumps(sums))
    """,
    )
    assert found == [2 * 8**3] * 8


def test_models_and_shapes_that_differ_are_not_blended(with_package, python):
    models, operands = with_package(
        python,
        PRELUDE,
        """
        import opmeter

        models = [nn.Conv1d(2, 2, 1, stride) for stride in (1, 1, 2, 1)]
        models[-1].double()
        with opmeter.profile() as p:
            [model(torch.ones(2, 4, dtype=model.weight.dtype)) for model in models]
            [torch.ones(size).neg() + torch.ones(1).sin() for size in (2, 3)]
        operands = {op["type"]: op["operands"] for op in p.ops}
        counts = [runs["count"] for runs in p.runs]
        print(json.dumps([counts, [operands["aten::neg"], operands["aten::sin"]]]))
    """,
    )
    assert (models, operands) == ([2, 1, 1], [None, ["f32[1]"]])


def test_pytorchs_profiler_still_traces_python(unchanged, python, script):
    result = unchanged(
        python,
        script(
            PRELUDE,
            """
        model = nn.Sequential(nn.Linear(8, 8))
        with torch.profiler.profile(with_stack=True) as profiler:
            model(torch.ones(2, 8))
        profiler.export_chrome_trace("trace.json")
        names = {event["name"] for event in json.load(open("trace.json"))["traceEvents"]}
        print(sorted(name for name in names if name.startswith(("nn.Module", "aten::"))))
    """,
        ),
    )
    assert "nn.Module: Linear_0" in result.stdout


def test_kernels_alone_are_not_passed_off_as_all_of_pytorch(attached, host_env):
    python = host_env("pytorch-2.13.0") / "bin/python"
    text = "import torch; torch.nn.Conv2d(3, 8, 3)(torch.ones(2, 3, 96, 96))"
    result = attached(python, "-I", "-c", text)
    assert total(result.report["ops"], "total_flops") == {"convolution": 2 * 16 * 94 * 94 * 27}
    assert "only its oneDNN kernels are shown" in result.stderr


@pytest.mark.sanitized
def test_training_threads_ranges_and_failures(unchanged, python, script):
    report = unchanged(
        python,
        script(
            PRELUDE,
            """
        model = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2))
        other = nn.Sequential(nn.Linear(4, 3))
        x = torch.ones(5, 4)
        for _ in range(3):
            with torch.profiler.record_function("step"):
                model(x).sum().backward()
        threads = [threading.Thread(target=other, args=[x]) for _ in range(4)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
        try:
            model(torch.ones(5, 3))
        except RuntimeError as error:
            print(error)
        model[1] = nn.Tanh()
        print(model(x), model[0].weight.grad)
    """,
        ),
    ).report
    first, second = "Sequential (pytorch)", "Sequential#2 (pytorch)"
    assert runs_of(report) == {(first, ""): 4, (second, ""): 3}
    calls = {(op["model"], op["layer"], op["type"]): op["count"] for op in report["ops"]}
    assert (calls[first, "0", "aten::addmm"], calls[first, "2", "aten::addmm"]) == (4, 3)
    assert (calls[first, "1", "aten::tanh"], calls[second, "0", "aten::addmm"]) == (1, 3)
    assert calls["", None, "AddmmBackward0"] == 6
    assert total(report["spans"], "count") == {"step": 3}
    assert [(status["model"], status["count"]) for status in report["telemetry"]] == [(first, 1)]
    assert not report["losses"]


@pytest.mark.sanitized
def test_unusual_tensors_are_left_in_peace(unchanged, python, script):
    result = unchanged(
        python,
        script(
            PRELUDE,
            """
        import warnings
        warnings.simplefilter("ignore")
        nested = torch.nested.nested_tensor([torch.ones(2, 3), torch.ones(4, 3)])
        print(nested.relu(), torch.eye(3).to_sparse() @ torch.ones(3, 2))
        print(torch.ones(3, 4, device="meta") @ torch.ones(4, 5, device="meta"))
        print(torch.ones([1] * 7).neg(), torch.ones(0, 3).neg())
        print(torch.vmap(torch.neg)(torch.ones(2, 3)))
    """,
        ),
    )
    assert result.stderr == ""
    details = {(one["type"], one["detail"]) for one in result.report["details"]}
    assert {
        ("aten::relu", "f32[*]"),
        ("aten::neg", "f32[1,1,1,1,1,1,1]"),
        ("aten::neg", "f32[0,3]"),
    } <= details
    products = [op for op in result.report["ops"] if op["type"].endswith("mm")]
    assert products and not any(op["total_flops"] for op in products)


def test_compiled_traced_and_copied_models_work_as_before(unchanged, python, script):
    result = unchanged(
        python,
        script(
            PRELUDE,
            """
        import copy, pickle, warnings
        warnings.simplefilter("ignore")
        model = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2)).eval()
        x = torch.ones(5, 4)

        def backend(graph, inputs):
            print([node.op for node in graph.graph.nodes])
            return graph.forward

        compiled = torch.compile(model, backend=backend, fullgraph=True, dynamic=True)
        print([compiled(torch.ones(size, 4)).sum() for size in (5, 5, 7)])

        class Broken(nn.Module):
            def forward(self, x):
                torch._dynamo.graph_break()
                return x.sin()

        # After the break, each module is compiled by itself.
        pieces = nn.Sequential(Broken(), *[nn.Linear(4 + i, 5 + i) for i in range(12)], Broken())
        print(torch.compile(lambda x: pieces(x).cos(), backend=backend)(x))
        print(torch.export.export(model, (x,)).graph, torch.fx.symbolic_trace(model).code)
        print(torch.jit.trace(model, x)(x), torch.jit.script(model)(x))
        print(pickle.loads(pickle.dumps(model))(x), copy.deepcopy(model)(x), nn.LazyLinear(2)(x))
    """,
        ),
    )
    assert result.stderr == ""
    assert runs_of(result.report)["compiled Sequential (pytorch)", ""] >= 2


def test_data_loader_workers_are_merged(attached, python, script):
    report = attached(
        python,
        script(
            PRELUDE,
            """
        class Data(torch.utils.data.Dataset):
            def __len__(self):
                return 12

            def __getitem__(self, index):
                return torch.ones(3).cumsum(0)

        list(torch.utils.data.DataLoader(Data(), num_workers=2))
    """,
        ),
    ).report
    assert total(report["ops"], "count")["aten::cumsum"] == 12
    assert len(report["processes"]) == 3


def test_a_budget_leaves_runs_out_whole(attached, python, script):
    loop = script(
        PRELUDE,
        """
        model, x = nn.Sequential(*[nn.Linear(4, 4) for _ in range(8)]), torch.ones(4)
        for _ in range(3001):
            model(x)
    """,
    )
    report = attached(python, loop, options=["--overhead", "0.2"]).report
    (runs,) = report["runs"]
    assert runs["count"] == 3000 > 4 * runs["sampled_count"]
    ops = [op for op in report["ops"] if op["model"]]
    assert total(ops, "count")["aten::linear"] == 8 * runs["sampled_count"]


def test_a_programs_profiler_misses_nothing_in_runs_that_are_left_out(unchanged, python, script):
    result = unchanged(
        python,
        script(
            PRELUDE,
            """
        def count(call):
            with torch.profiler.profile() as profiler:
                call()
            return sum(event.name == "aten::neg" for event in profiler.events())

        class Model(nn.Module):
            def forward(self, x, looks_inside=False):
                return count(x.neg) if looks_inside else x.neg()

        model, x = Model(), torch.ones(1)
        [model(x) for _ in range(3000)]
        print([count(lambda: model(x)) for _ in range(10)], [model(x, True) for _ in range(10)])
    """,
        ),
        options=["--overhead", "0.01"],
    )
    assert result.stdout == f"{[1] * 10} {[1] * 10}\n"
    assert result.report["runs"][0]["sampled_count"] < 100


def test_a_profile_leaves_no_trace_when_it_closes(with_package, python):
    assert with_package(
        python,
        PRELUDE,
        """
        model, x, call = nn.Linear(4, 2), torch.ones(5, 4), nn.Module.__call__
        import opmeter
        counts = []
        for times in 3, 1:
            with opmeter.profile() as p:
                [model(x) for _ in range(times)]
            model(x)
            counts += [op["count"] for op in p.ops if op["type"] == "aten::addmm"]
        print(json.dumps([counts, nn.Module.__call__ is call]))
    """,
    ) == [[3, 1], True]


def test_an_unknown_version_is_left_alone(run, python, script, stage):
    result = run(
        python,
        script(
            PRELUDE,
            """
        torch.__version__ = "3.0.0"
        import opmeter
        with opmeter.profile() as p:
            print(nn.Identity()(torch.ones(1)).item(), p.ops)
    """,
        ),
        env={"PYTHONPATH": stage / "lib/opmeter/python"},
    )
    assert result.stdout == "1.0 []\n"
    assert "PyTorch 3.0.0 is not profiled: its callbacks are private" in result.stderr
