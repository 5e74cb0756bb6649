"""The loop in docs/live.md feeds a real Prometheus from real hosts."""

import contextlib
import os
import signal
import subprocess

import pytest
from live_hosts import wait_for
from manual import example
from prometheus_server import query, scraping

pytestmark = pytest.mark.heavy


@contextlib.contextmanager
def looping(stage, live, metrics, log):
    """Runs the recipe as it is written, but for its folders and its pace."""
    recipe = example("live.md", "sh", "node_exporter")
    changes = {"/dev/shm/opmeter": live, "/var/lib/node_exporter": metrics, "sleep 15": "sleep 0.3"}
    for theirs, ours in changes.items():
        assert theirs in recipe
        recipe = recipe.replace(theirs, str(ours))
    env = os.environ | {"PATH": f"{stage}/bin:{os.environ['PATH']}"}
    with log.open("w") as output:
        loop = subprocess.Popen(
            ["sh", "-c", recipe], env=env, stderr=output, start_new_session=True
        )
    try:
        yield
    finally:
        os.killpg(loop.pid, signal.SIGKILL)
        loop.wait()


def test_the_recipe_feeds_prometheus(start_host, stage, tool, tmp_path):
    live, metrics, log = tmp_path / "live", tmp_path / "metrics", tmp_path / "loop.txt"
    live.mkdir()
    metrics.mkdir()
    stale = metrics / "live-gone.prom"
    stale.touch()
    os.utime(stale, (0, 0))

    with looping(stage, live, metrics, log), scraping(metrics, tmp_path, tool) as address:

        def comes_to(metric, wanted):
            def by_file():
                samples = query(address, f"sum by (label_file) (last_over_time({metric}[5m]))")
                return {labels.get("label_file"): value for labels, value in samples}

            wait_for(lambda: by_file() == wanted, by_file)

        wait_for(lambda: not stale.exists())
        pattern = f"{live}/%p.live"
        one = start_host("new", "runs 3", "new", "runs 4", OPMETER_LIVE=pattern)
        other = start_host("new", "runs 5", OPMETER_LIVE=pattern)
        runs = {f"{one.pid}": 3, f"{one.pid}.2": 4, f"{other.pid}": 5}
        comes_to("opmeter_run_duration_seconds_count", runs)

        other("runs 2", "fail Invoke", "begin FATAL")
        other.kill()
        runs[f"{other.pid}"] = 7
        comes_to('opmeter_op_calls_total{type="CONV"}', runs)
        comes_to("opmeter_telemetry_failures_total", {f"{other.pid}": 1})
        comes_to('opmeter_open_spans{type="FATAL"}', {f"{other.pid}": 1})
        assert [
            value for _, value in query(address, "max_over_time(node_textfile_scrape_error[5m])")
        ] == [0]
    assert log.read_text() == ""
