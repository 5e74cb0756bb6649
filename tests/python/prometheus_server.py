"""A real Prometheus and node_exporter, on loopback."""

import contextlib
import json
import socket
import subprocess
import time
import urllib.parse
import urllib.request

import pytest


@contextlib.contextmanager
def server(log, *command):
    """Runs a server on a free loopback port, and gives its address."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    with log.open("w") as output:
        child = subprocess.Popen([*command, f"--web.listen-address={address}"], stderr=output)
    try:
        yield address
    finally:
        child.kill()
        child.wait()


def query(address, expression):
    """Each sample's labels and value."""
    url = f"http://{address}/api/v1/query?" + urllib.parse.urlencode({"query": expression})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        url, timeout=60
    ) as reply:
        samples = json.load(reply)["data"]["result"]
    return [(sample["metric"], float(sample["value"][1])) for sample in samples]


@contextlib.contextmanager
def scraping(folder, home, tool):
    """Gives the address of a Prometheus that has twice scraped the `.prom` files in the folder."""
    exporter = [
        tool("prometheus-node-exporter"),
        "--collector.disable-defaults",
        "--collector.textfile",
        f"--collector.textfile.directory={folder}",
    ]
    command = [
        tool("prometheus"),
        f"--config.file={home}/config.yml",
        f"--storage.tsdb.path={home}/data",
    ]
    with server(home / "exporter.log", *exporter) as target:
        job = {
            "job_name": "node",
            "scrape_interval": "1s",
            "static_configs": [{"targets": [target]}],
        }
        (home / "config.yml").write_text(json.dumps({"scrape_configs": [job]}))
        with server(home / "prometheus.log", *command) as address:
            deadline = time.monotonic() + 120
            while time.monotonic() < deadline:
                with contextlib.suppress(OSError):
                    if query(address, "sum_over_time(up[5m]) >= 2"):
                        break
                time.sleep(0.25)
            else:
                pytest.fail("".join(log.read_text() for log in home.glob("*.log")))
            yield address
        assert "level=error" not in (home / "exporter.log").read_text()
