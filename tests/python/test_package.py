"""The Python package, on LiteRT. The tests of the other hosts have a case each."""

import html
import sys

import pytest
from run_hosts import runs_of, total

PRELUDE = """
    import json, sys, warnings
    import opmeter
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(sys.argv[1])
    interpreter.allocate_tensors()

    def invoke(times):
        for _ in range(times):
            interpreter.invoke()

    def count(profile):
        return sum(runs["count"] for runs in profile.runs)
"""


@pytest.fixture
def model(root):
    return root / "examples/tflite/lstm_while_if.tflite"


@pytest.fixture
def evaluate(with_package, venv, model):
    python = venv("litert-2.4.1") / "bin/python"
    return lambda text, **more: with_package(python, PRELUDE, text, arguments=[model], **more)


def test_a_profile_has_what_ran_inside_it_and_no_more(evaluate):
    ops, data, counts = evaluate("""
        invoke(3)
        cells = []
        for times in 5, 2:
            with opmeter.profile() as p:
                invoke(times)
            cells.append(p)
            invoke(1)
        print(json.dumps([p.ops, p.data, [count(cell) for cell in cells]]))
    """)
    assert counts == [5, 2]
    assert ops == data["ops"] and total(ops, "count")["WHILE"] == 2
    assert not data["losses"]


@pytest.mark.sanitized
def test_it_can_be_read_reset_and_nested_while_it_records(evaluate):
    assert evaluate("""
        seen = []
        with opmeter.profile() as outer:
            invoke(1)
            with opmeter.profile() as inner:
                invoke(2)
                seen.append(count(inner))
                inner.reset()
                invoke(4)
            invoke(8)
            seen.append(count(outer))
        print(json.dumps([*seen, count(inner), count(outer)]))
    """) == [2, 15, 4, 15]


@pytest.mark.parametrize(
    ("work", "warning"),
    [("os.fork() or os._exit(0)", "child processes"), ("p.reset()", "spans that were open")],
)
def test_what_a_profile_misses_is_a_warning(evaluate, work, warning):
    (said,) = evaluate(f"""
        import os
        with warnings.catch_warnings(record=True) as said, opmeter.profile() as p:
            with opmeter.span("around"):
                {work}
            invoke(1)
        print(json.dumps([str(one.message) for one in said if "opmeter" in str(one.message)]))
    """)
    assert warning in said


def test_under_the_command_both_have_their_own(attached, script, venv, model):
    text = """
        invoke(3)
        with opmeter.span("cut"), opmeter.profile() as p:
            invoke(4)
        invoke(8)
        print(count(p))
    """
    result = attached(venv("litert-2.4.1") / "bin/python", script(PRELUDE, text), model)
    assert result.stdout == "4\n"
    assert runs_of(result.report) == {("lstm_while_if", ""): 14}
    assert (result.report["open_spans"], result.report["losses"]) == ([], {"cut_by_reset": 1})


@pytest.mark.sanitized
def test_spans_mark_the_programs_own_code_on_any_thread(evaluate):
    spans = evaluate("""
        import threading
        shared = opmeter.span("étape")

        def step():
            with shared:
                pass

        step()
        with opmeter.profile() as p:
            with opmeter.span("request"):
                invoke(2)
                threads = [threading.Thread(target=step) for _ in range(3)]
                [thread.start() for thread in threads]
                [thread.join() for thread in threads]
            try:
                with opmeter.span("fails"):
                    raise KeyError
            except KeyError:
                pass
        assert not p.data["losses"]
        print(json.dumps(p.spans))
    """)
    assert total(spans, "count") == {"request": 1, "étape": 3, "fails": 1}


@pytest.mark.sanitized
def test_it_is_saved_loaded_merged_and_compared(evaluate, opmeter, tmp_path):
    counts, is_same, verdict, text = evaluate("""
        with opmeter.profile() as p:
            invoke(5)
        p.save("run.opm")
        p.save("run.html")
        loaded = opmeter.load("run.opm")
        counts = [count(loaded), count(opmeter.merge(p, loaded)), count(opmeter.merge([p] * 3))]
        diff = opmeter.diff([p] * 3, [loaded] * 3)
        print(json.dumps([counts, loaded.ops == p.ops, diff.verdict, str(diff)]))
    """)
    assert (counts, is_same, verdict) == ([5, 10, 15], True, "unchanged")
    assert (
        text
        == opmeter(
            "diff", "--base", *["run.opm"] * 3, "--new", *["run.opm"] * 3, cwd=tmp_path
        ).stdout
    )
    assert "WHILE" in (tmp_path / "run.html").read_text()


def test_a_notebook_gets_the_page(evaluate):
    frame, page = evaluate("""
        with opmeter.profile() as p, opmeter.span('"></iframe><b>'):
            invoke(1)
        print(json.dumps([p._repr_html_(), p.report("html")]))
    """)
    assert frame.startswith("<iframe ") and frame.count("<") == 2
    assert html.unescape(frame.split('srcdoc="')[1].split('"')[0]) == page


@pytest.mark.heavy
def test_rows_become_a_frame(with_package, venv, root):
    rows, calls, expected = with_package(
        venv("models") / "bin/python",
        """
        import json, sys, opmeter
        p = opmeter.load(sys.argv[1])
        calls = p.to_pandas("type").set_index("type")["count"]["WHILE"]
        print(json.dumps([len(p.to_pandas()) - len(p.ops), int(calls), p.runs[0]["count"]]))
        """,
        arguments=[root / "tests/fixtures/capture/lstm_while_if.v1.opm"],
    )
    assert (rows, calls) == (0, expected)


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        ("opmeter.load('missing.opm')", "OSError", "missing.opm"),
        ("opmeter.load(sys.argv[0])", "Error", "capture"),
        ("p.save('no/folder.opm')", "OSError", "no/folder.opm"),
        ("p.report('xml')", "Error", "xml"),
        ("p.report('capture')", "Error", "save()"),
        ("p.report(group='colour')", "Error", "colour"),
        ("__import__('copy').deepcopy(p)", "TypeError", "saved"),
        ("p.reset()", "Error", "recording"),
        ("opmeter.profile().ops", "Error", "with"),
        ("opmeter.merge()", "Error", "profile"),
        ("opmeter.diff('a.opm', p)", "TypeError", "opmeter.load"),
    ],
)
def test_a_mistake_names_its_cause(with_package, call, error, cause):
    kind, message = with_package(
        sys.executable,
        f"""
        import json, sys, opmeter
        with opmeter.profile() as p, opmeter.span("work"):
            pass
        try:
            {call}
        except Exception as error:
            print(json.dumps([type(error).__name__, str(error)]))
        """,
    )
    assert kind == error and cause in message


@pytest.mark.parametrize(
    ("before", "warning"),
    [
        ("", "nothing was recorded"),
        ("kept = Interpreter(sys.argv[1])", "made before opmeter was imported"),
    ],
)
def test_an_empty_profile_says_why(with_package, venv, model, before, warning):
    (said,) = with_package(
        venv("litert-2.4.1") / "bin/python",
        f"""
        import json, sys, warnings
        from ai_edge_litert.interpreter import Interpreter
        {before}
        import opmeter
        with warnings.catch_warnings(record=True) as said, opmeter.profile():
            pass
        print(json.dumps([str(one.message) for one in said]))
        """,
        arguments=[model],
    )
    assert warning in said
