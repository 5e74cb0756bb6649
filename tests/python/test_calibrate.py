"""`opmeter calibrate`, and the options that give a report its peaks."""

import json

import pytest

TRACE = [
    {
        "ph": "X",
        "pid": 1,
        "tid": 1,
        "ts": 0,
        "dur": 10,
        "name": "d",
        "args": {"hlo_op": "d", "hlo_module": "m", "run_id": "1"},
    }
]
MODULE = """HloModule m
ENTRY main {
  a = f32[10,10] parameter(0)
  ROOT d = f32[10,10] dot(a, a), lhs_contracting_dims={1}, rhs_contracting_dims={0}
}
"""


@pytest.fixture
def report(opmeter, tmp_path):
    """Reports on a dot of 2,000 FLOPs and 1,200 bytes, with `peaks` as peaks.json."""

    def run(*args, peaks="", **options):
        (tmp_path / "trace.json").write_text(json.dumps({"traceEvents": TRACE}))
        (tmp_path / "m.hlo").write_text(MODULE)
        (tmp_path / "peaks.json").write_text(peaks)
        return opmeter(
            "report", "trace.json", "--hlo=m.hlo", "--format=json", *args, cwd=tmp_path, **options
        )

    return run


def test_calibration_measures_arithmetic_and_each_level_of_memory(opmeter):
    peaks = json.loads(opmeter("calibrate", "--threads", "1", "--format", "json").stdout)
    assert (peaks["version"], peaks["threads"]) == (1, 1)
    # No core does a thousand FLOPs a cycle, and even a busy one does a million a second.
    assert 1e6 < peaks["flops_per_second"] < 5e12
    sizes = [level["working_set_bytes"] for level in peaks["bandwidths"]]
    assert sizes == sorted(set(sizes))
    memory = peaks["bandwidths"][-1]
    assert memory["level"] == "memory" and memory["working_set_bytes"] >= 256 << 20
    rates = memory["read_bytes_per_second"], memory["read_write_bytes_per_second"]
    assert 1e6 < peaks["bytes_per_second"] == max(rates) < 5e12


def test_calibration_refuses_bad_options(opmeter, tmp_path):
    assert "--threads" in opmeter("calibrate", "--threads", "0", status=2).stderr
    assert "cannot write" in opmeter("calibrate", "-o", tmp_path / "no/folder", status=2).stderr


def test_an_option_overrides_the_peaks_file(report):
    def dot(*args):
        peaks = '{"flops_per_second": 1e9, "bytes_per_second": 1e9}'
        (op,) = json.loads(report("--peaks=peaks.json", *args, peaks=peaks).stdout)["ops"]
        return op["bound"], op["roofline_share"]

    assert dot() == ("compute", pytest.approx(0.2))
    assert dot("--peak-bandwidth=1e8") == ("memory", pytest.approx(1.2))


@pytest.mark.parametrize(
    "peaks", ["", "{}", '{"flops_per_second": -1}', '{"flops_per_second": "x"}']
)
def test_a_bad_peaks_file_is_named(report, peaks):
    assert (
        "peaks.json: not the output of"
        in report("--peaks=peaks.json", peaks=peaks, status=2).stderr
    )


@pytest.mark.parametrize("rate", ["0", "-1", "inf", "nan", "fast"])
def test_a_bad_rate_is_refused(report, rate):
    assert "a number above 0" in report(f"--peak-flops={rate}", status=2).stderr
