"""What the chart renders from its values. No test here needs a cluster."""

import json
import shutil

import pytest
import yaml

from chart import CHART, HELM, ROOT, render, template
from commands import run
from plugin import ACCELSLICE

DEFAULTS = yaml.safe_load((CHART / "values.yaml").read_text())
ON = {"enabled": True}
EVERYTHING = dict.fromkeys(
    ["dra", "nodeFeatures", "serviceMonitor", "alerts", "dashboard", "networkPolicy"], ON) | {
        "simulate": {"profile": "mixed"}}
# What null takes away, where for any other value it means the default.
REMOVABLE = ["nodeSelector", "priorityClassName", "resources", "tolerations"]
NEW_SINCE_0_1_0 = [
    "cleanup", "commonAnnotations", "commonLabels", "dra", "extraArgs", "extraEnv",
    "fullnameOverride", "hostPID", "imagePullSecrets", "nameOverride", "namespaceOverride",
    "podAnnotations", "podLabels", "podSecurityContext", "rbac", "runtimeClassName",
    "securityContext", "serviceAccount", "updateStrategy"]
SELECTOR = {"app.kubernetes.io/name": "accelslice", "app.kubernetes.io/instance": "accelslice"}


def objects_of(values):
    return [each for each in yaml.safe_load_all(template(values)) if each]


def pod_spec(values):
    return render(values)["DaemonSet"]["spec"]["template"]["spec"]


def test_the_plain_manifest_is_current():
    assert (ROOT / "deploy/accelslice.yaml").read_text() == template({}), "run make manifest"


def test_the_image_has_the_programs_version_which_no_node_has_from_an_earlier_release():
    version = run(ACCELSLICE, "--version").strip()
    assert pod_spec({})["containers"][0]["image"] == f"accelslice:{version}"
    assert version != "0.1.0"


def test_the_linter_finds_nothing():
    for values in [{}, EVERYTHING, {"cleanup": ON}]:
        run(HELM, "lint", "--strict", CHART, "--values=-", stdin=json.dumps(values))


@pytest.mark.parametrize("version", ["v1.29.11-eks-x", "v1.31.5+k3s1", "v1.33.2-gke.1240000"])
def test_a_vendors_kubernetes_version_is_accepted(version):
    assert "DaemonSet" in render({}, f"--kube-version={version}")


def test_paths_need_not_share_a_parent():
    paths = {"devicePlugins": "/a/plugins", "podResources": "/b/my pods", "state": "/c/state"}

    spec = pod_spec({"paths": paths})

    sources = {each["name"]: each.get("hostPath", {}).get("path") for each in spec["volumes"]}
    (daemon,) = spec["containers"]
    mounted = {sources[each["name"]]: each["mountPath"] for each in daemon["volumeMounts"]}
    assert mounted["/a/plugins"] == "/var/lib/kubelet/device-plugins"
    assert mounted["/b/my pods"] == "/var/lib/kubelet/pod-resources"
    assert mounted["/c/state"] == "/c/state"
    assert "--state-dir=/c/state" in daemon["args"]


def test_models_devices_and_library_paths_reach_the_file():
    config = {"backends": {"ascend": {"libraryPath": "/opt/Ascend/driver"}},
              "models": {"Ascend 910B3": {"resource": "huawei.com/910b3"},
                         "0x74a1": {"enabled": False}},
              "devices": {"0000:00:02.0": {"enabled": False}}}

    written = yaml.safe_load(render({"config": config})["ConfigMap"]["data"]["config.yaml"])

    assert written == config | {"version": 1, "evictStuckPods": True}


@pytest.mark.parametrize("config, key", [
    ({"models": {"MI100": {"resource": "mi100"}}}, "resource"),
    ({"models": {"MI100": {"enable": False}}}, "enable"),
    ({"devices": {"0000:00:02.0": {"resource": "amd.com/first"}}}, "resource"),
    ({"backends": {"ascend": {"libraryPath": "opt/Ascend"}}}, "libraryPath")])
def test_a_wrong_entry_is_refused_before_it_reaches_a_node(config, key):
    with pytest.raises(AssertionError, match=key):
        template({"config": config})


def test_null_means_the_default_or_else_removes():
    kept = [key for key in DEFAULTS if key not in REMOVABLE]
    nested = {key: dict.fromkeys(DEFAULTS[key]) for key in kept if isinstance(DEFAULTS[key], dict)}
    switched_on = {key: nested[key] | value for key, value in EVERYTHING.items()}
    switched_on["dashboard"] = ON

    assert template(dict.fromkeys(kept)) == template({})
    assert template(nested | switched_on) == template(EVERYTHING)
    spec = pod_spec(dict.fromkeys(REMOVABLE))
    assert not spec.keys() & set(REMOVABLE) and spec["containers"][0]["resources"] == {}


def test_values_that_leaned_on_release_0_1_0_still_work():
    mount = {"name": "etc", "mountPath": "/etc/hccn.conf", "subPath": "hccn.conf"}
    labels = {"app.kubernetes.io/instance": "prometheus"}

    objects = render({"extraVolumeMounts": [mount], "serviceMonitor": ON | {"labels": labels}})

    volumes = objects["DaemonSet"]["spec"]["template"]["spec"]["volumes"]
    assert [each["name"] for each in volumes if each["name"] in ("etc", "var")] == ["etc"]
    assert objects["ServiceMonitor"]["metadata"]["labels"].items() >= labels.items()


def test_the_values_of_release_0_1_0_give_todays_defaults(tmp_path):
    """With --reuse-values, Helm puts the earlier chart's values in place of this one's."""
    chart = shutil.copytree(CHART, tmp_path / "accelslice")
    earlier = {key: value for key, value in DEFAULTS.items() if key not in NEW_SINCE_0_1_0} | {
        "admissionPolicy": ON,
        "image": {"repository": "accelslice", "tag": "", "pullPolicy": "IfNotPresent",
                  "pullSecrets": []}}
    (chart / "values.yaml").write_text(json.dumps(earlier))

    assert template({}, chart=chart) == template({})
    assert template(EVERYTHING, chart=chart) == template(EVERYTHING)
    nulls = dict.fromkeys(NEW_SINCE_0_1_0) | {"admissionPolicy": {"checkRequests": None}}
    assert template(nulls, chart=chart) == template({})


def test_it_works_as_a_subchart(tmp_path):
    shutil.copytree(CHART, tmp_path / "charts/accelslice")
    (tmp_path / "Chart.yaml").write_text(json.dumps({
        "apiVersion": "v2", "name": "platform", "version": "1.0.0", "dependencies": [
            {"name": "accelslice", "version": "*", "alias": "gpus", "condition": "gpus.enabled"}]}))
    own = {"port": 9000, "config": None}

    rendered = template({"global": {"site": "x"}, "gpus": own | ON}, chart=tmp_path)

    assert [each for each in yaml.safe_load_all(rendered) if each] == objects_of(own)


def test_the_pod_takes_the_customary_values():
    digest = "sha256:" + "0" * 64
    variable = {"name": "HTTPS_PROXY", "value": "http://proxy.example.com"}

    spec = pod_spec({
        "image": {"repository": "example.com/a", "tag": "1", "digest": digest,
                  "pullSecrets": [{"name": "old"}]},
        "imagePullSecrets": [{"name": "new"}], "extraArgs": ["--log-level=debug"],
        "extraEnv": [variable], "runtimeClassName": "runc", "hostPID": True,
        "podSecurityContext": {"runAsUser": 0},
        "securityContext": {"readOnlyRootFilesystem": False}})

    (daemon,) = spec["containers"]
    assert daemon["image"] == f"example.com/a:1@{digest}"
    assert (daemon["args"][-1], daemon["env"][-1]) == ("--log-level=debug", variable)
    assert daemon["securityContext"] == {"privileged": True, "readOnlyRootFilesystem": False}
    assert spec.items() >= {
        "imagePullSecrets": [{"name": "new"}, {"name": "old"}], "runtimeClassName": "runc",
        "hostPID": True, "securityContext": {"runAsUser": 0}}.items()


def test_labels_and_annotations_reach_everything_but_the_selector():
    wrong = {"app.kubernetes.io/name": "other"}
    values = EVERYTHING | {
        "nameOverride": "gpus", "commonLabels": {"site": "x"} | wrong,
        "commonAnnotations": {"example.com/site": "x"}, "podLabels": {"team": "ml"} | wrong,
        "podAnnotations": {"example.com/owner": "ml"}}

    spec = render(values)["DaemonSet"]["spec"]

    assert spec["selector"]["matchLabels"] == SELECTOR
    common = SELECTOR | {"site": "x", "app.kubernetes.io/managed-by": "Helm"}
    for each in [*objects_of(values), spec["template"]]:
        assert each["metadata"]["labels"].items() >= common.items()
        assert each["metadata"]["annotations"]["example.com/site"] == "x"
    assert spec["template"]["metadata"]["labels"]["team"] == "ml"
    assert spec["template"]["metadata"]["annotations"]["example.com/owner"] == "ml"
    assert "team" not in render(values)["DaemonSet"]["metadata"]["labels"]


@pytest.mark.parametrize("values, name", [
    ({"nameOverride": "gpus"}, "accelslice-gpus"), ({"fullnameOverride": "gpus"}, "gpus")])
def test_every_reference_follows_the_names(values, name):
    values = values | {"namespaceOverride": "infra",
                       "serviceAccount": {"name": "robot", "annotations": {"role": "x"}}}

    objects = render(values)

    assert {objects[kind]["metadata"]["name"] for kind in ("DaemonSet", "ConfigMap")} == {name}
    assert {"name": "config", "configMap": {"name": name}} in pod_spec(values)["volumes"]
    assert pod_spec(values)["serviceAccountName"] == "robot"
    assert objects["ServiceAccount"]["metadata"].items() >= {
        "name": "robot", "namespace": "infra", "annotations": {"role": "x"}}.items()
    assert objects["ClusterRoleBinding"]["subjects"] == [
        {"kind": "ServiceAccount", "name": "robot", "namespace": "infra"}]
    assert "'system:serviceaccount:infra:robot'" in template(values)
    assert "kube-system" not in template(values | EVERYTHING)


def test_the_account_and_its_role_can_be_ones_own():
    own = {"create": False}

    assert render({}).keys() - render({"serviceAccount": own}).keys() == {"ServiceAccount"}
    assert render({}).keys() - render({"rbac": own}).keys() == {"ClusterRole", "ClusterRoleBinding"}


def test_an_update_strategy_replaces_the_default_one():
    strategy = {"type": "OnDelete"}

    assert render({"updateStrategy": strategy})["DaemonSet"]["spec"]["updateStrategy"] == strategy


def test_the_optional_objects_carry_the_shipped_files():
    objects = render({"serviceMonitor": ON, "alerts": ON | {"labels": {"team": "ml"}},
                      "dashboard": ON, "networkPolicy": ON})

    assert objects["PrometheusRule"]["spec"] == yaml.safe_load(
        (CHART / "files/alerts.yaml").read_text())
    assert objects["PrometheusRule"]["metadata"]["labels"]["team"] == "ml"
    assert json.loads(objects["ConfigMap"]["data"]["accelslice.json"])["panels"]
    assert (objects["ServiceMonitor"]["spec"]["selector"]["matchLabels"].items()
            <= objects["Service"]["metadata"]["labels"].items())
    assert objects["Service"]["spec"]["selector"] == SELECTOR
    assert "ingress" not in objects["NetworkPolicy"]["spec"]


@pytest.mark.parametrize("values, named", [
    ({"scheduler": "kueue"}, "scheduler"), ({"simulated": {}}, "simulated"),
    ({"config": {"cdiForWholeDevices": "no"}}, "cdiForWholeDevices"),
    ({"image": {"digest": "0123"}}, "digest"), ({"fullnameOverride": "GPUs"}, "fullnameOverride"),
    ({"paths": {"cdi": "cdi"}}, "cdi"), ({"simulate": {"dir": "/run/sim"}}, "simulate")])
def test_a_bad_value_is_refused_by_name(values, named):
    with pytest.raises(AssertionError, match=f"(?s)schema.*{named}"):
        template(values)
