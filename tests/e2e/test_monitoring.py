"""Prometheus's own tool judges the metrics, the alert rules and the dashboard. Needs no cluster."""

import json
import re
import subprocess
import urllib.request
from pathlib import Path

import pytest
import yaml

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


# What each alert's series do, one sample a minute.
FAULTS = {
    "AccelsliceDown": {"up": "1 0x60", "accelslice_info": "1 stale"},
    "AccelsliceNotReady": {"accelslice_ready": "0x60"},
    "AccelsliceDraNotPublished": {"accelslice_dra_published": "0x60"},
    "AccelsliceDeviceUnhealthy": {"accelslice_device_healthy": "0x60"},
    "AccelsliceDeviceMissing": {"accelslice_device_missing": "1x60",
                                "accelslice_device_healthy": "0x60"},
    "AccelsliceDeviceHeldBack": {"accelslice_device_held_back": "1x60"},
    "AccelsliceDeviceHot": {"accelslice_device_temperature_celsius": "96x60"},
    "AccelsliceGrantOverMemory": {"accelslice_grant_over_memory": "1x60"},
    "AccelslicePodsWaiting": {"accelslice_stuck_pods": "1x60"},
    "AccelsliceProblems": {"accelslice_problems": "1x60"},
    "AccelsliceCallsFailing": {"accelslice_call_errors_total": "0+1x60"},
    "AccelsliceWorkerRestarting": {"accelslice_worker_restarts_total": "0+1x60"},
}
WELL = {
    **{name: "0x60" for fault in FAULTS.values() for name in fault},
    **dict.fromkeys(["up", "accelslice_info", "accelslice_ready", "accelslice_dra_published",
                     "accelslice_device_healthy"], "1x60"),
    "accelslice_stuck_claims": "0x60",
}
STORIES = {
    **{alert: (series, [alert]) for alert, series in FAULTS.items()},
    "a claim is stuck": ({"accelslice_stuck_claims": "1x60"}, ["AccelslicePodsWaiting"]),
    "all is well": ({}, []),
    "pods and claims wait for room, and some are evicted": (
        {"accelslice_waiting_pods": "8x60", "accelslice_waiting_claims": "3x60",
         "accelslice_evictions_total": "0+1x60"}, []),
    "a device moves to a DRA that serves only whole devices": (
        {"accelslice_device_moving": "1x60", "accelslice_dra_whole_only": "1x60"}, []),
    "a bad device is cordoned": (
        {"accelslice_device_healthy": "0x60", "accelslice_device_held_back": "1x60",
         "accelslice_device_cordoned": "1x60"}, []),
    "a cordoned device is lost": (
        FAULTS["AccelsliceDeviceMissing"] | {"accelslice_device_cordoned": "1x60"},
        ["AccelsliceDeviceMissing"]),
    "the kubelet restarts": (
        {"accelslice_ready": "1x57 0x2", "accelslice_dra_published": "1x57 0x2"}, []),
}


def test_every_alert_has_a_story():
    rules = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
    assert {rule["alert"] for rule in rules} == set(FAULTS)


@pytest.mark.parametrize("story", STORIES)
def test_only_the_right_alerts_fire_after_an_hour(tmp_path, story):
    series, alerts = STORIES[story]
    file = tmp_path / "test.json"
    file.write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": [{
        "interval": "1m",
        "input_series": [{"series": name + '{job="accelslice",instance="node"}', "values": values}
                         for name, values in {**WELL, **series}.items()],
        "promql_expr_test": [{
            "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
            "eval_time": "60m",
            "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in alerts],
        }],
    }]}))
    assert "SUCCESS" in run("promtool", "test", "rules", file)


def test_promtool_accepts_the_dashboards_queries(tmp_path):
    rules = [{"record": f"panel{panel['id']}:{target['refId']}", "expr": target["expr"]}
             for panel in json.loads(DASHBOARD.read_text())["panels"]
             for target in panel["targets"]]
    file = tmp_path / "rules.json"
    file.write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
    assert f"{len(rules)} rules found" in run("promtool", "check", "rules", file)


@pytest.mark.parametrize("file", [ALERTS, DASHBOARD], ids=lambda file: file.name)
def test_every_query_names_a_metric_that_exists(metrics, file):
    # The demo has no API server, so the metrics of DRA and of evictions are declared but empty.
    served = set(re.findall(r"^(?:# TYPE )?(\w+)", metrics, re.MULTILINE))
    queries = re.findall(r'expr"?: (.*)', file.read_text())
    assert queries and all("accelslice_" in query for query in queries)
    assert set(re.findall(r"accelslice_\w+", file.read_text())) - served == set()
