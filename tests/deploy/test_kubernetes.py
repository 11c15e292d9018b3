"""The Kubernetes manifests: a pod of each group, in namespaces, and what the operator needs."""

import json
import re
import subprocess
import sys

from cluster.remote.compute.embedded import OBJECT_STORE_BYTES, SETTINGS
from cluster.remote.compute.node import HEALTH_CHECKS
from tests.deploy.client import Client, manuals_exec
from tests.deploy.compose import start_service
from tests.deploy.containers import private_network
from tests.deploy.kuberay import CLUSTER, GROUPS, MANIFESTS, SECRET, Pod
from tests.support import ROOT, until

READ_AS_AUTOSCALER = """
import json, sys
from ray.autoscaler._private.kuberay import autoscaling_config
config = autoscaling_config._derive_autoscaling_config_from_ray_cr(json.load(sys.stdin))
print(json.dumps(config["available_node_types"]))
"""


def test_the_pods_pass_their_probes_and_find_whom_they_enrolled(image, tmp_path):
    with private_network(tmp_path) as network:
        for name in ("redis", "postgres"):
            start_service(network, name)
        head, shards, oracles = (Pod(network, image, group) for group in GROUPS)
        head.start()
        # KubeRay holds a worker's containers back until the head answers.
        head.pass_probes()
        oracles.start()
        scheduler = shards.start()["scheduler"]
        for pod in (oracles, shards):
            pod.pass_probes()

        service, template = MANIFESTS["Service"]["spec"], GROUPS["shards"]["template"]
        assert service["selector"].items() <= template["metadata"]["labels"].items()
        (port,) = template["spec"]["containers"][1]["ports"]
        assert service["ports"][0]["targetPort"] == port["name"]
        origin = f"http://{shards.host.address}:{port['containerPort']}"
        client = Client(network, origin, scheduler.run(*manuals_exec("kubectl")))
        assert client.enrol_and_find("ada") == ["ada"]

        def cluster():
            return json.loads(client.get("/v1/status"))["cluster"]

        until(lambda: cluster()["nodes"] == [pod.host.address for pod in (head, shards, oracles)])
        assert {shard["node"] for shard in cluster()["shards"]} == {shards.host.address}
        assert scheduler.stop() == 0


def test_a_scheduler_restarts_though_the_autoscaler_lets_no_pod_do_so():
    assert CLUSTER["autoscalerOptions"]["version"] == "v2"
    assert {group["template"]["spec"]["restartPolicy"] for group in GROUPS.values()} == {"Never"}
    ray, scheduler = GROUPS["shards"]["template"]["spec"]["containers"]
    assert "restartPolicy" not in ray and scheduler["restartPolicy"] == "Always"


def test_rays_autoscaler_reads_the_groups():
    resource = MANIFESTS["RayCluster"] | {"metadata": {"name": "irisgrid", "namespace": "default"}}
    command = [sys.executable, "-c", READ_AS_AUTOSCALER]
    groups = json.loads(subprocess.check_output(command, input=json.dumps(resource), text=True))
    offered = {name: group["resources"] for name, group in groups.items()}
    assert [name for name in offered if "shards" in offered[name]] == ["shards"]
    assert [resources["CPU"] for resources in offered.values()] == [0, 4, 4]


def test_pods_have_the_settings_of_a_plain_node():
    health = {f"RAY_{name}": str(value) for name, value in HEALTH_CHECKS.items()}
    assert (SETTINGS | health).items() <= MANIFESTS["ConfigMap"]["data"].items()
    sizes = {group["rayStartParams"]["object-store-memory"] for group in GROUPS.values()}
    assert sizes == {str(OBJECT_STORE_BYTES)}


def test_the_manual_makes_the_secret_that_the_pods_are_run_with():
    manual = (ROOT / "docs" / "deployment.md").read_text()
    assert re.findall(r"--from-literal=(\w+)=", manual) == list(SECRET)
