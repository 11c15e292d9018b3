"""The image of `deploy/Dockerfile`, and stand-ins for those of PostgreSQL and Redis."""

import json
import pwd
import shutil
import subprocess
import sys
from pathlib import Path

from numba.core.caching import UserProvidedCacheLocator

from tests import postgres
from tests.deploy.containers import Spec, give, launch
from tests.support import ROOT, need

#: `.ci/run` installs there what Ray's `default` extra adds.
RAY_DEFAULT = ROOT / ".venv" / "ray-default"
#: These steps need the network. What they would install is mounted from this machine.
DOWNLOADS = ("apt-get", "rm -rf /var/lib/apt", "pip install")
#: What the official image's entry point does on an empty volume.
POSTGRES_ENTRY = """
echo "$POSTGRES_PASSWORD" >/run/postgresql/password
initdb --no-sync -U "$POSTGRES_USER" --pwfile /run/postgresql/password --auth-host scram-sha-256
echo "listen_addresses = '*'" >>"$PGDATA/postgresql.conf"
echo "host all all all scram-sha-256" >>"$PGDATA/pg_hba.conf"
echo "CREATE DATABASE $POSTGRES_USER" | postgres --single postgres
exec "$@"
"""


def build_irisgrid(root):
    """Follow the Dockerfile. The image's command is its entry point."""
    image = _base(root, Path(sys.executable).parent).adding(environment={"PYTHONPATH": "/source"})
    text = (ROOT / "deploy" / "Dockerfile").read_text().replace("\\\n", "")
    for line in text.splitlines():
        match line.split(" ", 1):
            case ["COPY", paths]:
                *sources, target = paths.split()
                for source in sources:
                    _copy(ROOT / source, image.outside(target))
            case ["RUN", script]:
                image = _with_ray_default(image) if "ray[default]" in script else image
                for step in script.split("&&"):
                    if not step.strip().startswith(DOWNLOADS):
                        command = launch(image.adding(command=["sh", "-c", step]), "--net")
                        subprocess.run(command, check=True)
            case ["USER", uid]:
                accounts = [row.split(":") for row in image.outside("/etc/passwd").open()]
                ((*_, gid, _, home, _),) = (row for row in accounts if row[2] == uid)
                image = image.adding(user=(int(uid), int(gid)), environment={"HOME": home})
            case ["WORKDIR", directory]:
                image = image.adding(directory=directory)
            case ["ENV", setting]:
                image = image.adding(environment=dict([setting.split("=")]))
            case ["ENTRYPOINT", words]:
                image = image.adding(command=json.loads(words))
            case [instruction, *_]:
                assert instruction in ("", "#", "FROM", "CMD"), f"{instruction} is not followed"
    return image


def official(name, root):
    """It runs Debian's build of the program, as the user that the image's entry point becomes."""
    account = pwd.getpwnam(name)
    image = _base(root, Path(postgres.program("postgres")).parent, account)
    image = image.adding(user=(account.pw_uid, account.pw_gid))
    data = {"postgres": "/var/lib/postgresql/data", "redis": "/data"}[name]
    for folder in (data, "/run/postgresql"):
        image.outside(folder).mkdir(mode=0o700, parents=True)
        give(image.outside(folder), image.user)
    if name == "redis":
        return image.adding(directory=data)
    image.outside("/var/run").symlink_to("../run")
    return image.adding(command=["sh", "-ec", POSTGRES_ENTRY, "sh"], environment={"PGDATA": data})


def lend_kernels(spec):
    """Put this checkout's compiled kernels in a container's cache, which saves a minute or so."""
    cache = spec.outside(spec.environment["NUMBA_CACHE_DIR"])
    for compiled in spec.outside("/source").rglob("*.nb[ic]"):
        # numba names a cache's folder after the folder of the source, as the container sees it.
        source = "/" / compiled.parent.relative_to(spec.root)
        _copy(compiled, cache / UserProvidedCacheLocator.get_suitable_cache_subpath(source))
    if cache.exists():
        give(cache, spec.user)


def _base(root, programs, *accounts):
    for name in ("etc", "home", "tmp"):
        (root / name).mkdir(parents=True)
    root.chmod(0o755)
    (root / "tmp").chmod(0o1777)
    for name in ("bin", "lib", "lib64", "sbin"):
        (root / name).symlink_to(f"usr/{name}")
    shutil.copy("/etc/ld.so.cache", root / "etc")
    users = (pwd.getpwuid(0), *accounts)
    (root / "etc/passwd").write_text("".join(":".join(map(str, user)) + "\n" for user in users))
    (root / "etc/group").write_text("root:x:0:\n")
    (root / "etc/login.defs").write_text("USERGROUPS_ENAB yes\n")
    return Spec(root, environment={"PATH": f"{programs}:/usr/sbin:/usr/bin", "LANG": "C.UTF-8"})


def _with_ray_default(image):
    need(str(RAY_DEFAULT))
    (packages,) = RAY_DEFAULT.glob("lib/*/site-packages")
    return image.adding(
        read_only_mounts={"/opt/ray-default": packages},
        environment={"PYTHONPATH": "/source:/opt/ray-default"},
    )


def _copy(source, folder):
    if source.is_dir():
        shutil.copytree(source, folder)
    else:
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source, folder)
