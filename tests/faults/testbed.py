"""The deployment of `deploy/machines`, on hosts that are network namespaces.

It runs inside namespaces of its own, with no route out, and ends with them.
"""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from string import Template

import psycopg

from tests import postgres
from tests.services import Service
from tests.support import IRISGRID, ROOT, until

MACHINES = ROOT / "deploy" / "machines"
#: PostgreSQL, Redis and the load are on the hub. Host 1 is Ray's head.
HUB, HOSTS = "10.77.0.254", (1, 2, 3, 4, 5)
#: The shell is the first process, and reaps the orphans.
ISOLATED = ["unshare", "-nmpf", "--mount-proc", "--kill-child", "sh", "-c", '"$@"; exit $?', "sh"]


def run(line):
    subprocess.run(shlex.split(line), check=True, capture_output=True)


class Testbed:
    __test__ = False

    def __init__(self, folder, store_in_memory=True):
        """Only a disk in memory can be made to fill up, but a large gallery does not fit on one."""
        self.folder, self.services = folder, {}
        self._in_memory = ("redis", "postgres") if store_in_memory else ("redis",)
        folder.chmod(0o755)
        self._connect_hosts()
        addresses = " ".join(f"10.77.0.{host}" for host in HOSTS)
        run(f"{MACHINES}/make-secrets {folder}/etc {HUB} {addresses}")
        lines = self._localized("environment").splitlines()
        self.environment = dict(line.split("=", 1) for line in lines if re.match(r"\w+=", line))
        # The kernels that this checkout has compiled will do.
        del self.environment["NUMBA_CACHE_DIR"]
        os.environ.update(self.environment)
        self.gallery, self.queue = self.environment["GALLERY"], self.environment["IRISGRID_REDIS"]
        self._start_postgres()
        (folder / "redis.conf").write_text(self._localized("redis.conf"))
        self._disk("redis")
        self._start("redis", ["redis-server", folder / "redis.conf"])

    def start_node(self, host):
        self._start_unit("node", host, "--cores 0 --oracle-only" if host == 1 else "--cores 1")

    def start_scheduler(self, host, *more):
        self._start_unit("scheduler", host, "", *more)

    def link(self, host, state):
        """Off the bridge, a host's packets vanish without an error."""
        run(f"ip link set cable{host} {'master hub' if state else 'nomaster'}")

    def fill_disk(self, name, full):
        def resized():
            """It is refused if the files have grown since they were measured."""
            size = shutil.disk_usage(self.folder / name).used if full else "50%"
            return not subprocess.call(["mount", "-o", f"remount,size={size}", self.folder / name])

        until(resized, 10)

    def leaked_secrets(self):
        names = ("redis-password", "postgres-password", "ray-token")
        secrets = {name: (self.folder / "etc" / name).read_bytes().strip() for name in names}
        logs = [*self.folder.glob("*.log"), *self.folder.glob("h?/*/ray/session_2*/logs/*.*")]
        texts = {log: log.read_bytes() for log in logs if log.is_file()}
        return [
            f"{log} shows the {n}" for log, t in texts.items() for n, s in secrets.items() if s in t
        ]

    def end(self):
        for service in reversed(self.services.values()):
            service.end()
        for name in self._in_memory:
            run(f"umount -l {self.folder / name}")

    def _localized(self, name):
        text = (MACHINES / name).read_text().replace("/etc/irisgrid", f"{self.folder}/etc")
        text = text.replace("/var/lib/redis", f"{self.folder}/redis")
        return text.replace("/opt/irisgrid/bin/irisgrid", IRISGRID)

    def _start(self, name, command, **popen):
        self.services[name] = Service(command, self.folder / f"{name}.log", **popen)

    def _start_unit(self, unit, host, options, *more):
        own = {"NODE_IP": f"10.77.0.{host}", "NODE_OPTIONS": options}
        own |= {"RAY_TMPDIR": f"{self.folder}/h{host}", "XDG_STATE_HOME": f"{self.folder}/state"}
        line = re.search("ExecStart=(.*)", self._localized(f"irisgrid-{unit}.service"))[1]
        words = Template(line).substitute(self.environment | own).split()
        command = ["ip", "netns", "exec", f"host{host}", *words, *more]
        self._start(f"{unit}{host}", command, env=os.environ | own, cwd="/")

    def _disk(self, name):
        (self.folder / name).mkdir(0o700)
        if name in self._in_memory:
            run(f"mount -t tmpfs -o size=50%,mode=700 tmpfs {self.folder / name}")
        return self.folder / name

    def _connect_hosts(self):
        Path("/run/netns").mkdir(exist_ok=True)
        run("mount -t tmpfs tmpfs /run/netns")
        run("ip link set lo up")
        run("ip link add hub up type bridge")
        run(f"ip address add {HUB}/24 dev hub")
        for host in HOSTS:
            run(f"ip netns add host{host}")
            run(f"ip link add cable{host} up type veth peer name eth0 netns host{host}")
            self.link(host, True)
            for step in (
                f"address add 10.77.0.{host}/24 dev eth0",
                "link set eth0 up",
                "link set lo up",
            ):
                run(f"ip -n host{host} {step}")

    def _start_postgres(self):
        data, etc = self._disk("postgres"), self.folder / "etc"
        postgres.initialize(data)
        for name in ("crt", "key"):
            shutil.chown(shutil.copy(etc / f"tls.{name}", data / f"server.{name}"), "postgres")
        rules = "local all postgres trust\nhostssl irisgrid irisgrid 10.77.0.0/24 scram-sha-256\n"
        (data / "pg_hba.conf").write_text(rules)
        command = [postgres.program("postgres"), "-D", data, "-k", data, "-h", HUB, "--ssl=on"]
        self._start("postgres", command, **postgres.AS_OWNER)
        until(lambda: not subprocess.call([postgres.program("pg_isready"), "-qh", data]))
        with psycopg.connect(host=str(data), user="postgres", autocommit=True) as connection:
            password = (etc / "postgres-password").read_text().strip()
            connection.execute(f"CREATE USER irisgrid PASSWORD '{password}'")
            connection.execute("CREATE DATABASE irisgrid OWNER irisgrid")
