"""The Compose file's services, in namespaces. The tests share one start, in order."""

import re
import subprocess
from types import SimpleNamespace

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.deploy.client import Client, manuals_exec
from tests.deploy.compose import read_compose_file, start_service
from tests.deploy.containers import private_network
from tests.support import ROOT, need, until


@pytest.fixture(scope="module")
def up(image, tmp_path_factory):
    with private_network(tmp_path_factory.mktemp("compose")) as network:
        redis, postgres = (start_service(network, name) for name in ("redis", "postgres"))
        irisgrid = start_service(network, "irisgrid", image)
        service = read_compose_file()["services"]["irisgrid"]
        origin = f"http://{irisgrid.host.address}:{service['ports'][0].rpartition(':')[2]}"
        found = Client(network, origin, irisgrid.run(*manuals_exec("docker"))).enrol_and_find("ada")
        token = irisgrid.run("irisgrid", "token", service["command"][1], "prometheus")
        scraper = Client(network, origin, token)
        yield SimpleNamespace(
            redis=redis, postgres=postgres, irisgrid=irisgrid, scraper=scraper, found=found
        )


def test_it_finds_whom_it_enrolled_with_no_root_and_read_only_files(up):
    assert up.found == ["ada"]
    writable = 'id -u; for f in / /etc /source /tmp "$HOME"; do [ ! -w $f ] || echo $f; done'
    assert up.irisgrid.run("sh", "-c", writable).split() == ["1000", "/tmp", "/home/irisgrid"]


def test_postgres_has_the_connections_that_the_manual_asks_for_at_300_cores(up):
    allowed = up.postgres.run("psql", "-U", "irisgrid", "-Atc", "SHOW max_connections")
    assert int(allowed) >= 8 + 8 + 3 * 300


def test_the_alerts_name_only_metrics_and_labels_that_are_served(up):
    need("promtool")
    text = up.scraper.get("/metrics")
    assert subprocess.run(["promtool", "check", "metrics"], input=text, text=True).returncode == 0
    served = [one for family in text_string_to_metric_families(text) for one in family.samples]
    (group,) = yaml.safe_load((ROOT / "deploy/prometheus/alerts.yml").read_text())["groups"]
    for rule in group["rules"]:
        selectors = re.findall(r"(irisgrid_\w+)(\{.*?\})?", rule["expr"])
        assert selectors
        for name, matchers in selectors:
            labels = set(re.findall(r'(\w+)!?="(.*?)"', matchers)) - {("job", "irisgrid")}
            assert any(s.name == name and labels <= s.labels.items() for s in served), rule["alert"]


def test_the_loss_of_the_queue_shows_in_the_metrics_and_a_stop_is_clean(up):
    assert "\nirisgrid_up 1.0" in up.scraper.get("/metrics")
    assert up.redis.stop() == 0
    until(lambda: "\nirisgrid_up 0.0" in up.scraper.get("/metrics"))
    assert up.irisgrid.stop() == 0
