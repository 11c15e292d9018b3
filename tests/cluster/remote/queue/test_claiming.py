import subprocess

import msgpack
import pytest
import redis

from cluster.registry.erasing import Delete
from cluster.remote.queue import claiming, messages
from tests.support import IRISGRID, quick_template
from workers.errors import ClusterError


@pytest.mark.parametrize(
    "settings, advice",
    [
        (("maxmemory", "1gb", "maxmemory-policy", "allkeys-lru"), "maxmemory-policy noeviction"),
        (("appendonly", "no"), "appendonly yes"),
        (("appendfsync", "everysec"), "appendfsync always"),
    ],
)
def test_a_redis_that_may_lose_requests_is_refused_at_the_start(url, tmp_path, settings, advice):
    with redis.from_url(url) as client:
        client.config_set(*settings)
    command = [IRISGRID, "serve", tmp_path / "gallery", "--redis", url]
    run = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert run.returncode == 1 and f"set {advice}" in run.stderr


def test_a_redis_that_hides_its_settings_is_judged_by_what_it_shows(url):
    with redis.from_url(url) as admin:
        admin.execute_command("ACL SETUSER guest on nopass ~* &* +@all -config")
        admin.config_set("appendfsync", "everysec")
        with redis.from_url(url, username="guest", password="any") as guest:
            claiming.require_durable(guest)
            admin.config_set("appendonly", "no")
            with pytest.raises(ClusterError, match="appendonly yes"):
                claiming.require_durable(guest)


def test_writes_that_the_first_release_accepted_are_taken_over_in_order(client):
    template = vars(quick_template(0))
    record = {"subject": "a", "template": template, "eye": None, "measurements": {}}
    for body in (
        {"kind": "enrol", "records": [record], "measures": [], "noise": [], "only_new": False},
        {"kind": "describe"},
        {"kind": "delete", "subjects": ["a"]},
    ):
        message = msgpack.packb({"version": 1, "body": {"id": body["kind"], "caller": "c", **body}})
        client.redis.xadd("irisgrid:requests", {"id": body["kind"], "message": message})
    claiming.claim(client.redis, "epoch", 1, is_embedded=False)
    enrol, delete = (messages.decode_request(d.message) for d in client.lanes.take("s", {}, 9, 9))
    assert enrol.records[0].template == quick_template(0)
    assert delete == Delete(("a",), id="delete", caller="c")
    assert not client.redis.exists("irisgrid:requests")
