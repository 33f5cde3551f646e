"""`--metrics`, as a real Prometheus sees it."""

import json
import re
import shutil
import socket
import sys
from urllib.parse import quote

import psutil
import pytest
from prometheus_client import CollectorRegistry, generate_latest
from support.interpreters import CHECKOUT, tool
from support.running import LEAKTRACE, MIB, Running, run_bounded
from watch.watching import (
    HOSTILE,
    LEAK_LINE,
    OPENS_FILES,
    fetch,
    free_port,
    helpers,
    holds,
    samples,
    stop,
    wait_for_figure,
)

from leaktrace.analysis.watch.results import Growth, Holding
from leaktrace.report.metrics import MOST_VALUES, Metrics


def start_prometheus(folder, port, target):
    (rules,) = re.findall(r"```yaml\n(.*?)```", (CHECKOUT / "docs/warnings.md").read_text(), re.S)
    (folder / "rules.yml").write_text(rules)
    settings = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": ["rules.yml"],
        "scrape_configs": [{"job_name": "train", "static_configs": [{"targets": [f"127.0.0.1:{target}"]}]}],
    }
    (folder / "prometheus.yml").write_text(json.dumps(settings))
    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address=127.0.0.1:{port}"]
    return Running([tool("prometheus"), *options], cwd=folder)


def test_prometheus_scrapes_a_leak_and_raises_the_alert_of_the_docs(start_traced, tmp_path):
    script, port, target = shutil.copy(OPENS_FILES, tmp_path / HOSTILE), free_port(), free_port()

    def ask(path, key):
        return json.loads(fetch(port, f"/api/v1/{path}") or "{}").get("data", {}).get(key)

    def figure(query):
        (row,) = ask(f"query?query={quote(query)}", "result")
        return float(row["value"][1])

    with (
        start_prometheus(tmp_path, port, target),
        start_traced([sys.executable, script], options=["--metrics", target]) as job,
    ):
        job.wait_until(lambda: ask("alerts", "alerts"))
        (alert,) = ask("alerts", "alerts")
        held = figure('leaktrace_held_objects{resource="fd", role="main"}')
        assert 20 < held <= int(job.stdout.split()[-1]) + 3
        assert figure('leaktrace_limit_objects{limit="fd"}') == 500
        assert figure('leaktrace_limit_bytes{limit="host"}') == psutil.virtual_memory().total
        rate = figure("leaktrace_growth_objects_per_second")
        assert 3 < rate < 11 and 100 < rate * figure("leaktrace_seconds_left") < 490
        assert figure('leaktrace_verdict{verdict="leak"}') == 1
        lint = run_bounded([tool("promtool"), "check", "metrics"], input=fetch(target, "/metrics"))
        assert (lint.status, lint.stderr) == (0, "")
        assert stop(job).status == 7
    site = f"{tmp_path.name}/{HOSTILE}:{LEAK_LINE}".replace("\x1b", "\\x1b").replace("\n", "\\n")
    assert (alert["labels"]["alertname"], alert["labels"]["site"]) == ("JobWillRunOut", site)
    assert alert["annotations"]["summary"].startswith(f"{site} reaches the limit fd in ")


def test_ranks_are_told_apart_and_only_the_watcher_has_the_port_on_the_loopback_address(start_traced):
    port = free_port()
    script = 'RANK=0 "$@" 20 & RANK=1 "$@" 60; wait'
    with start_traced(["sh", "-c", script, "sh", *holds()[:-1]], options=["--metrics", port]) as job:
        for rank, mib in enumerate((20, 60)):
            wait_for_figure(job, port, "held_bytes", mib * MIB, resource="resident", rank=str(rank), role="main")
        with socket.create_connection(("127.0.0.1", port)), socket.create_connection(("127.0.0.1", port)) as rude:
            rude.sendall(b"\xff\x00 nonsense\r\n\r\n")
            heaps = samples(fetch(port, "/metrics"), "held_bytes", resource="heap", level="live", role="main")
        ranks = {one.labels["rank"]: one.value / MIB for one in heaps}
        assert ranks["0"] == pytest.approx(22, abs=4) and ranks["1"] == pytest.approx(62, abs=4)
        listening = [one for one in psutil.net_connections() if one.laddr.port == port and one.status == "LISTEN"]
        assert [(one.laddr.ip, one.pid) for one in listening] == [("127.0.0.1", helpers(job, "watcher")[0].pid)]
        assert stop(job).stderr == ""
    assert fetch(port, "/metrics") is None


def test_a_port_in_use_is_an_error_before_the_job_starts(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = run_bounded([*LEAKTRACE, "--metrics", f"127.0.0.1:{port}", "touch", "started"], cwd=tmp_path)
    assert (result.status, list(tmp_path.iterdir())) == (2, [])
    assert f"cannot listen on port {port} of 127.0.0.1: Address already in use. " in result.stderr


@pytest.mark.parametrize("address", ["0", "65536", "http", "::1:80", ":80", "127.0.0.1:"])
def test_a_bad_address(tmp_path, address):
    result = run_bounded([*LEAKTRACE, "--metrics", address, "touch", "started"], cwd=tmp_path)
    assert (result.status, list(tmp_path.iterdir())) == (2, []) and f"{address!r} is not a port" in result.stderr


def test_without_the_extra_it_says_what_to_install(tmp_path):
    start = "import sys; sys.modules['prometheus_client'] = None; from leaktrace.cli.main import main; sys.exit(main())"
    result = run_bounded([sys.executable, "-c", start, "--metrics", free_port(), "touch", "started"], cwd=tmp_path)
    assert (result.status, list(tmp_path.iterdir())) == (2, []) and "pip install prometheus_client" in result.stderr


def test_labels_are_bounded_over_a_whole_run_and_nothing_is_lost():
    metrics, registry, sites = Metrics(), CollectorRegistry(), set()
    registry.register(metrics)
    for turn in range(10):
        growth = [Growth("heap", None, 0, "main", f"{turn}/{n}" + "x" * 999, 2.0, "host", 50.0 + n) for n in range(30)]
        metrics.update(growth=growth, holdings=[Holding("device", "gpu:0", "live", n, "main", 5) for n in range(500)])
        text = generate_latest(registry).decode()
        sites |= {one.labels["site"] for one in samples(text, "seconds_left")}
        assert sum(one.value for one in samples(text, "growth_bytes_per_second")) == 60
        assert min(one.value for one in samples(text, "seconds_left")) == 50
    held = samples(text, "held_bytes", device="gpu:0")
    assert len(sites) == MOST_VALUES + 1 and max(map(len, sites)) == 200
    assert len(held) <= MOST_VALUES + 1 and sum(one.value for one in held) == 2500
