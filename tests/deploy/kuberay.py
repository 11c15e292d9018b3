"""The pods that KubeRay and the kubelet would make of `deploy/kubernetes`.

It follows the pod builder of KubeRay 1.6 and 1.7, for the fields that the manifests use.
"""

import re

import yaml

from tests.deploy.compose import SECRETS
from tests.deploy.images import lend_kernels
from tests.support import ROOT

MANIFESTS = {
    document["kind"]: document
    for path in (ROOT / "deploy" / "kubernetes").glob("*.yaml")
    for document in yaml.safe_load_all(path.read_text())
}
CLUSTER, NAME = MANIFESTS["RayCluster"]["spec"], MANIFESTS["RayCluster"]["metadata"]["name"]
GROUPS = {"head": CLUSTER["headGroupSpec"]} | {
    group["groupName"]: group for group in CLUSTER["workerGroupSpecs"]
}
HEAD_NAMES = (f"{NAME}-head-svc", f"{NAME}-head-svc.default.svc.cluster.local")
HEAD_ADDRESS = f"{HEAD_NAMES[1]}:6379"
#: As the manual's `kubectl create secret` makes it.
SECRET = {
    "auth_token": "5d" * 32,
    "PGPASSWORD": SECRETS["POSTGRES_PASSWORD"],
    "IRISGRID_REDIS_PASSWORD": SECRETS["REDIS_PASSWORD"],
}
SOURCES = {
    ("configMapRef", MANIFESTS["ConfigMap"]["metadata"]["name"]): MANIFESTS["ConfigMap"]["data"],
    ("secretRef", "irisgrid"): SECRET,
}
#: KubeRay gives Ray's container this as its liveness and its readiness probe.
RAY_PROBE = {"httpGet": {"path": "/api/healthz", "port": 52365}}


class Pod:
    def __init__(self, network, image, group):
        self._network, self._image, self._group = network, image, group
        self._spec = GROUPS[group]["template"]["spec"]
        self.host = network.add_host(group, *(HEAD_NAMES if group == "head" else ()))
        self._volumes = {v["name"]: self._empty_dir(v["name"]) for v in self._spec["volumes"]}
        self._running = []

    def start(self):
        """Start all its containers at once, and return them by name."""
        for number, container in enumerate(self._spec["containers"]):
            spec = self._container(container)
            if number == 0:
                spec, container = self._as_ray(spec), container | {"readinessProbe": RAY_PROBE}
                lend_kernels(spec)
            shared = self._spec.get("shareProcessNamespace", False)
            self._running.append((container, self.host.start(container["name"], spec, shared)))
        return {container["name"]: running for container, running in self._running}

    def pass_probes(self):
        for container, running in self._running:
            ports = {port["name"]: port["containerPort"] for port in container.get("ports", ())}
            for kind in ("startupProbe", "livenessProbe", "readinessProbe"):
                if probe := container.get(kind, {}).get("httpGet"):
                    port = ports.get(probe["port"], probe["port"])
                    url = f"http://{self.host.address}:{port}{probe['path']}"
                    running.until(lambda url=url: self._network.curl(url) is not None)

    def _container(self, container):
        environment = {}
        for entry in container["envFrom"]:
            ((kind, source),) = entry.items()
            environment |= SOURCES[kind, source["name"]]
        environment |= {
            entry["name"]: self._value(entry["valueFrom"]) for entry in container["env"]
        }
        arguments = [
            re.sub(r"\$\((\w+)\)", lambda found: environment[found[1]], argument)
            for argument in container.get("args", ())
        ]
        security = self._spec["securityContext"] | container["securityContext"]
        return self._image.adding(
            command=self._image.command + arguments,
            environment=environment,
            user=(security["runAsUser"], security["runAsGroup"]),
            volumes={m["mountPath"]: self._volumes[m["name"]] for m in container["volumeMounts"]},
            is_read_only=security["readOnlyRootFilesystem"],
        )

    def _value(self, source):
        match source:
            case {"fieldRef": {"fieldPath": "status.podIP"}}:
                return self.host.address
            case {"secretKeyRef": {"name": name, "key": key}}:
                return SOURCES["secretRef", name][key]
        raise AssertionError(f"{source} is not followed")

    def _as_ray(self, spec):
        """A pod offers one core here, whatever its limit, since each core starts a worker."""
        is_head = self._group == "head"
        options = {"num-cpus": "1", "metrics-export-port": "8080", "block": "true"}
        options["dashboard-agent-listen-port"] = RAY_PROBE["httpGet"]["port"]
        if is_head:
            options |= {"head": "true", "dashboard-host": "0.0.0.0", "no-monitor": "true"}
            spec = spec.adding(volumes={"/tmp/ray": self._empty_dir("ray-logs")})
        else:
            options["address"] = HEAD_ADDRESS
        options |= GROUPS[self._group]["rayStartParams"]
        flags = [f"--{k}" if v == "true" else f"--{k}={v}" for k, v in options.items()]
        environment = {
            "RAY_ADDRESS": "127.0.0.1:6379" if is_head else HEAD_ADDRESS,
            "RAY_AUTH_MODE": CLUSTER["authOptions"]["mode"],
            "RAY_AUTH_TOKEN": SOURCES["secretRef", CLUSTER["authOptions"]["secretName"]][
                "auth_token"
            ],
            "RAY_CLOUD_INSTANCE_ID": self.host.name,
            "RAY_NODE_TYPE_NAME": "headgroup" if is_head else self._group,
            "RAY_USAGE_STATS_KUBERAY_IN_USE": "1",
        }
        command = ["/bin/bash", "-c", "--", f"ulimit -n 65536; ray start {' '.join(flags)}"]
        return spec.adding(command=command, environment=environment, shared_memory="2g")

    def _empty_dir(self, name):
        folder = self._network.folder / self._group / name
        folder.mkdir(parents=True)
        folder.chmod(0o777)
        return folder
