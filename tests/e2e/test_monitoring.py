"""Prometheus's own tool judges the metrics, the alert rules and the dashboard. Needs no cluster."""

import json
import re
import subprocess
import urllib.request
from pathlib import Path

import pytest

from commands import run
from plugin import BIN_DIR

FILES = Path(__file__).parents[2] / "deploy/helm/accelslice/files"
ALERTS = FILES / "alerts.yaml"
DASHBOARD = FILES / "dashboard.json"


@pytest.fixture(scope="module")
def metrics():
    """Those of the demo's node, which has a pod on each vendor's device."""
    with subprocess.Popen([BIN_DIR / "accelslice-demo", "--keep"], stdout=subprocess.PIPE,
                          text=True) as demo:
        try:
            found = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in demo.stdout)
            url = next(filter(None, found), None)
            assert url, "the demo ended before it gave its address"
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            return direct.open(f"{url[0]}/metrics").read().decode()
        finally:
            demo.terminate()


def test_promtool_accepts_the_metrics(metrics):
    run("promtool", "check", "metrics", stdin=metrics)
    series = [line.rpartition(" ")[0] for line in metrics.splitlines() if line[0] != "#"]
    assert len(series) == len(set(series))


def test_promtool_accepts_the_rules():
    run("promtool", "check", "rules", ALERTS)


def test_promtool_accepts_the_dashboards_queries(tmp_path):
    rules = [{"record": f"panel{panel['id']}:{target['refId']}", "expr": target["expr"]}
             for panel in json.loads(DASHBOARD.read_text())["panels"]
             for target in panel["targets"]]
    file = tmp_path / "rules.json"
    file.write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
    assert f"{len(rules)} rules found" in run("promtool", "check", "rules", file)


@pytest.mark.parametrize("file", [ALERTS, DASHBOARD], ids=lambda file: file.name)
def test_every_query_names_a_metric_that_exists(metrics, file):
    served = set(re.findall(r"^\w+", metrics, re.MULTILINE))
    queries = re.findall(r'expr"?: (.*)', file.read_text())
    assert queries and all("accelslice_" in query for query in queries)
    assert set(re.findall(r"accelslice_\w+", file.read_text())) - served == set()
