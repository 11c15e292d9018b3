"""What Docker Compose would make of `deploy/compose.yaml`."""

import re

import yaml

from tests.deploy.containers import copy_tree
from tests.deploy.images import lend_kernels, official
from tests.support import ROOT

SECRETS = {"POSTGRES_PASSWORD": "7f3a", "REDIS_PASSWORD": "9c1e"}


def read_compose_file():
    def value(found):
        name, kind, default = found.groups()
        return SECRETS.get(name, default) if kind == "-" else SECRETS[name]

    text = (ROOT / "deploy" / "compose.yaml").read_text()
    return yaml.safe_load(re.sub(r"\$\{(\w+):([-?])(.*?)\}", value, text))


def start_service(network, name, built=None):
    """Start it, and wait for its health check. `built` is the Dockerfile's image."""
    file = read_compose_file()
    service, folder = file["services"][name], network.folder / name
    spec = built or official(service["image"].partition(":")[0], folder / "image")
    volumes, configs = {}, {}
    for volume, path in (entry.split(":") for entry in service["volumes"]):
        # A new volume starts with what the image has there.
        volumes[path] = copy_tree(spec.outside(path), folder / volume)
    for path in service.get("tmpfs", ()):
        volumes[path] = copy_tree(spec.outside(path), folder / path.strip("/"))
    for config in service.get("configs", ()):
        configs[config["target"]] = folder / f"{config['source']}.config"
        configs[config["target"]].write_text(file["configs"][config["source"]]["content"])
    spec = spec.adding(
        command=spec.command + service["command"],
        environment=service.get("environment", {}),
        volumes=volumes,
        read_only_mounts=configs,
        is_read_only=service.get("read_only", False),
        shared_memory=service.get("shm_size", spec.shared_memory),
    )
    if built:
        lend_kernels(spec)
    container = network.add_host(name).start(name, spec)
    if check := service.get("healthcheck"):
        container.until(lambda: container.run(*check["test"][1:]))
    return container
