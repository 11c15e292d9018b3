"""Containers out of namespaces, with no daemon and no image registry, on a network with no way out.

An image is a folder, into which this machine's programs and Python packages are mounted read-only.
"""

import os
import shlex
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import psutil

from tests.support import until

#: A first process that reaps orphans, and ends when its input does.
PAUSE = ["bash", "-c", "echo started; read"]
BORROWED = {path: path for path in ("/usr", sys.base_prefix, sys.prefix)}


@dataclass(frozen=True)
class Spec:
    """An image, or a container of one."""

    root: Path
    command: list = field(default_factory=list)
    environment: dict = field(default_factory=dict)
    user: tuple = (0, 0)
    directory: str = "/"
    #: Each maps a path in the container to this machine's.
    volumes: dict = field(default_factory=dict)
    read_only_mounts: dict = field(default_factory=dict)
    is_read_only: bool = False
    shared_memory: str = "64m"

    def adding(self, **changes):
        """Dictionaries are added to, and other fields replaced."""
        added = {k: getattr(self, k) | v for k, v in changes.items() if isinstance(v, dict)}
        return replace(self, **changes | added)

    def outside(self, path):
        """Where a path of the container lies on this machine."""
        for inside in sorted(self.volumes, reverse=True):
            if Path(path).is_relative_to(inside):
                return self.volumes[inside] / Path(path).relative_to(inside)
        return self.root / path.lstrip("/")


@contextmanager
def private_network(folder):
    """Every process lies within the hub's process namespace, and so ends with it."""
    network = Network(folder)
    try:
        yield network
    except BaseException as error:
        for log in sorted(folder.glob("*.log")):
            error.add_note(f"{log.name}:\n{log.read_text()[-2000:]}")
        raise
    finally:
        for process in network.processes:
            process.communicate()


class Network:
    def __init__(self, folder):
        self.folder, self.processes, self._count = folder, [], 0
        self.hosts = folder / "hosts"
        self.hosts.write_text("127.0.0.1 localhost\n")
        self._hub = self._pause([])
        _ip(self._hub, "link add hub up type bridge", "address add 10.78.0.254/24 dev hub")

    def add_host(self, *names):
        pid, self._count = self._pause(_enter(self._hub, "-p")), self._count + 1
        cable, address = f"cable{self._count}", f"10.78.0.{self._count}"
        _ip(self._hub, f"link add {cable} up master hub type veth peer name eth0 netns {pid}")
        _ip(pid, f"address add {address}/24 dev eth0", "link set eth0 up", "link set lo up")
        subprocess.run([*_enter(pid, "-u"), "hostname", names[0]], check=True)
        with self.hosts.open("a") as file:
            print(address, *names, file=file)
        return Host(self, names[0], address, pid)

    def curl(self, url, *options):
        """From the hub, as a client or the kubelet would. None unless it succeeds."""
        command = [*_enter(self._hub, "-n"), "curl", "-sf", "--noproxy", "*", "-m", "60"]
        result = subprocess.run([*command, *options, url], capture_output=True, text=True)
        return None if result.returncode else result.stdout

    def _pause(self, prefix):
        command = [*prefix, "unshare", "--net", "--uts", "--ipc", "--pid", "--fork", *PAUSE]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.processes.append(process)
        assert process.stdout.readline()
        return psutil.Process(process.pid).children(recursive=True)[-1].pid


@dataclass(frozen=True)
class Host:
    """The network side of a pod or of a Compose service."""

    network: Network
    name: str
    address: str
    pid: int

    def start(self, name, spec, shares_processes=False):
        """Run a container on a copy of its image."""
        folder = self.network.folder
        root = copy_tree(spec.root, folder / f"{self.name}.{name}")
        spec = spec.adding(root=root, read_only_mounts={"/etc/hosts": self.network.hosts})
        own_processes = [] if shares_processes else ["--pid", "--fork"]
        command = [*_enter(self.pid, "-n", "-u", "-i", "-p"), *launch(spec, *own_processes)]
        with (folder / f"{root.name}.log").open("w") as log:
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self.network.processes.append(process)
        return Container(self, spec, process)


class Container:
    def __init__(self, host, spec, process):
        self.host, self.spec, self.process = host, spec, process
        self.main = self.until(self._first_process)

    def until(self, condition):
        """Wait for a true value, for as long as the container runs."""

        def holds():
            assert self.process.poll() is None, f"{self.spec.root.name} has ended"
            return condition()

        return until(holds, 300)

    def run(self, *command):
        """As `docker exec` or `kubectl exec`. The output, or None if the command fails."""
        inside = _enter(self.main.pid, "-m", "-n", "-u", "-i", "-p", "--root")
        line = [*inside, *_as_user(replace(self.spec, command=command))]
        result = subprocess.run(line, stdout=subprocess.PIPE, text=True)
        return None if result.returncode else result.stdout

    def stop(self):
        """Ask it to end, and return its exit status."""
        self.main.terminate()
        return self.process.wait(120)

    def _first_process(self):
        started = psutil.Process(self.process.pid).children(recursive=True)
        try:
            return next((p for p in started if p.uids().real == self.spec.user[0]), None)
        except psutil.NoSuchProcess:
            return None


def launch(spec, *namespaces):
    """The command line that mounts a container's files, and runs its command among them."""
    root = spec.root
    steps = [["mount", "--bind", root, root]]
    mounts = [("/dev", "/dev", "--rbind"), ("/sys", "/sys", "--rbind"), ("/proc", "proc", "-tproc")]
    mounts.append(("/dev/shm", "shm", "-ttmpfs", f"-osize={spec.shared_memory}"))
    mounts += [(*pair, "--bind") for pair in sorted(spec.volumes.items())]
    mounts += [(*pair, "--bind", "-oro") for pair in (BORROWED | spec.read_only_mounts).items()]
    for inside, source, *options in mounts:
        target = root / inside.lstrip("/")
        steps.append(["touch", target] if Path(source).is_file() else ["mkdir", "-p", target])
        steps.append(["mount", *options, source, target])
    if spec.is_read_only:
        steps.append(["mount", "-o", "remount,bind,ro", root])
    steps.append(["exec", "chroot", root, *_as_user(spec)])
    script = "\n".join(shlex.join(map(str, step)) for step in steps)
    return ["unshare", "--mount", *namespaces, "sh", "-ec", script]


def copy_tree(source, target):
    """With its owners, modes and times."""
    target.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cp", "-a", source, target], check=True)
    return target


def give(folder, user):
    for path in (folder, *folder.rglob("*")):
        os.lchown(path, *user)


def _as_user(spec):
    ids = [f"--reuid={spec.user[0]}", f"--regid={spec.user[1]}", "--clear-groups"]
    settings = [f"{name}={value}" for name, value in spec.environment.items()]
    fresh = ["env", "-i", f"--chdir={spec.directory}", *settings]
    return ["/usr/bin/setpriv", *ids, "--no-new-privs", *fresh, *spec.command]


def _enter(pid, *namespaces):
    return ["nsenter", "-t", str(pid), *namespaces]


def _ip(pid, *lines):
    script = "\n".join(lines)
    subprocess.run([*_enter(pid, "-n"), "ip", "-batch", "-"], input=script, text=True, check=True)
