"""The alert rules, run by promtool. `test_compose` checks their names against a real scrape."""

import re
import subprocess

import httpx
import pytest
import yaml

import irisgrid
from tests.support import ROOT, free_port, need, patterned_template, quick_template, served

FOLDER = ROOT / "deploy" / "prometheus"
RULES = yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"][0]["rules"]
ANSWERED, RETRIED = (
    f'irisgrid_requests_total{{outcome="{name}"}}' for name in ("answered", "retry")
)
SECONDS, SEARCHES = (f'irisgrid_request_seconds_{of}{{kind="identify"}}' for of in ("sum", "count"))
#: A scheduler's series for 20 minutes, in promtool's notation.
HEALTHY = {
    "up": "1x20",
    "irisgrid_up": "1x20",
    "irisgrid_shards_silent": "0x18 1 0",
    "irisgrid_shard_lag": "64x20",
    "irisgrid_copies_wanted": "2x20",
    "irisgrid_copies_held": "2x15 1x4",
    "irisgrid_queue_depth": "10x15 900x4",
    "irisgrid_dead_letters": "7x10 0x9",
    "irisgrid_strangers_too_high": "0x20",
    ANSWERED: "0+100x20",
    RETRIED: "0+5x20",
    SECONDS: "0+30x20",
    SEARCHES: "0+100x20",
}
GONE = dict.fromkeys(HEALTHY, "_x21") | {"up": "0x20"}
#: What differs from HEALTHY on each of two schedulers, and the alerts that then fire.
CASES = {
    "healthy": ({}, {}, []),
    "one scheduler gone": ({}, GONE, ["SchedulerDown"]),
    "both gone": (GONE, GONE, ["Down", "SchedulerDown"]),
    "queue lost": (*[{"irisgrid_up": "1x5 0x14"}] * 2, ["Down", "SchedulerDown"]),
    "silent shard": ({}, {"irisgrid_shards_silent": "0x15 1x4"}, ["ShardSilent"]),
    "too few nodes": ({}, {"irisgrid_copies_held": "1x20"}, ["CopiesMissing"]),
    "lag": ({}, {"irisgrid_shard_lag": "50000x20"}, ["ShardBehind"]),
    "backlog": ({}, {"irisgrid_queue_depth": "900x20"}, ["QueueLong"]),
    "dead letter": ({}, {"irisgrid_dead_letters": "7x15 8x4"}, ["DeadLetters"]),
    "strangers": ({}, {"irisgrid_strangers_too_high": "0x18 1 1"}, ["StrangersScoreHigh"]),
    "retries": ({}, {RETRIED: "0+100x20"}, ["RequestsFailing"]),
    "slow": ({}, {SECONDS: "0+2000x20"}, ["SearchesSlow"]),
}


def promtool(*arguments):
    need("promtool")
    return subprocess.run(["promtool", *arguments], capture_output=True, text=True)


@pytest.mark.parametrize("first, second, alerts", CASES.values(), ids=CASES)
def test_just_the_right_alerts_fire(tmp_path, first, second, alerts):
    series = []
    for instance, changes in (("a", first), ("b", second)):
        for selector, values in (HEALTHY | changes).items():
            name, _, labels = selector.rstrip("}").partition("{")
            target = f'job="irisgrid",instance="{instance}"'
            series.append({"series": f"{name}{{{target},{labels}}}", "values": values})
    firing = {
        "expr": 'group by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "20m",
        "exp_samples": [{"labels": f'{{alertname="Irisgrid{a}"}}', "value": 1} for a in alerts],
    }
    case = {"interval": "1m", "input_series": series, "promql_expr_test": [firing]}
    file = tmp_path / "case.yml"
    file.write_text(yaml.safe_dump({"rule_files": [str(FOLDER / "alerts.yml")], "tests": [case]}))
    result = promtool("test", "rules", file)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(
    "camera, alerts", [(quick_template, []), (patterned_template, ["StrangersScoreHigh"])]
)
def test_a_real_clusters_metrics_raise_the_alert_on_a_camera_with_a_pattern(
    tmp_path, camera, alerts
):
    port = free_port()
    with (
        served(tmp_path / "gallery", "--http", f"127.0.0.1:{port}") as (_, url),
        irisgrid.open(url) as own,
    ):
        list(own.enroll_many(irisgrid.Sample(camera(n), str(n)) for n in range(150)))
        whole = sum(own.identify(camera(n)).status == "no_match" for n in range(1000, 1020))
        token = (tmp_path / "gallery" / "admin.token").read_text().strip()
        headers = {"Authorization": f"Bearer {token}"}
        text = httpx.get(f"http://127.0.0.1:{port}/metrics", headers=headers).text
    series = dict(re.findall(r"^(irisgrid_strangers\S+) (.*)", text, re.MULTILINE))
    assert float(series['irisgrid_strangers_claimed{score="20"}']) == pytest.approx(1.5 * whole)
    assert (float(series['irisgrid_strangers_seen{score="20"}']) > 30) == bool(alerts)
    test_just_the_right_alerts_fire(tmp_path, {}, {k: f"{v}x20" for k, v in series.items()}, alerts)


def test_every_alert_has_a_case():
    tried = {f"Irisgrid{alert}" for *_, alerts in CASES.values() for alert in alerts}
    assert tried == {rule["alert"] for rule in RULES}


def test_prometheus_accepts_the_configuration():
    result = promtool("check", "config", "--syntax-only", FOLDER / "prometheus.yml")
    assert result.returncode == 0, result.stdout + result.stderr
