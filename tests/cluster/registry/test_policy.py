"""The registry sets the limits."""

import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

import irisgrid
from tests.cluster.registry.test_one_person import narrow
from tests.support import eyes_of, register


@pytest.fixture
def gallery(gallery):
    register(gallery, "ada", 1)
    return gallery


def test_the_policy_takes_only_what_makes_sense(gallery):
    assert gallery.policy() == irisgrid.Policy()
    changed = gallery.policy(planned_people="5e7", both_eyes="true")
    assert changed == irisgrid.Policy(planned_people=50_000_000, both_eyes=True)
    for wrong, cause in (
        ({"fmr": 2}, "between 0 and 1"),
        ({"max_failures": 0}, "from 1 to"),
        ({"both_eyes": "perhaps"}, "both_eyes"),
        ({"planed_people": 5}, "planned_people"),
    ):
        with pytest.raises(irisgrid.InvalidRequest, match=cause):
            gallery.policy(**wrong)
    assert gallery.policy() == changed


def test_stricter_rates_hold_for_everyone_by_default(gallery):
    def thresholds():
        probe = eyes_of(1, 1)[0]
        searches = (gallery.identify(probe), gallery.identify(probe, among="ada"))
        return [one.threshold for one in (*searches, gallery.authenticate("ada", probe))]

    before = thresholds()
    gallery.policy(fmr=1e-8, fpir=1e-6)
    assert thresholds() == pytest.approx([threshold + 20 for threshold in before])


def test_only_someone_who_can_be_found_at_the_planned_size_is_registered(gallery):
    strip = narrow(eyes_of(2)[0]).strip.copy()
    strip[:, 125:] = 0
    poor = replace(irisgrid.Template.from_strip(strip), clarity=0.85)
    gallery.policy(planned_people=10**10)
    refused = gallery.register("bob", poor)
    assert refused.status == "rejected" and "10,000,000,000 people" in refused.reason
    gallery.policy(planned_people=10)
    assert gallery.register("bob", poor).status == "enrolled"


def test_both_eyes_can_be_required_and_an_exception_made(gallery):
    gallery.policy(both_eyes=True)
    assert "both eyes" in gallery.register("bob", eyes_of(2)[0]).reason
    assert gallery.register("bob", eyes_of(2)[0], exception="One eye").status == "enrolled"
    assert gallery.show("bob").exception == "One eye"
    assert register(gallery, "bob", 2, visit=1).status == "enrolled"
    assert gallery.show("bob").exception is None


def test_someone_who_cannot_give_an_iris_is_registered_and_may_give_one_later(gallery, tmp_path):
    statuses = [gallery.register(name, exception="Bandaged").status for name in ("cy", "cy", "ada")]
    assert statuses == ["enrolled", "already_enrolled", "error"]
    assert irisgrid.ListedSubject("cy", 0) in gallery.list() and not gallery.check().damage
    probe = eyes_of(3)[0]
    assert gallery.authenticate("cy", probe).status == "rejected"
    assert gallery.identify(probe, among="cy").status == "rejected"
    with irisgrid.open(tmp_path / "other") as other:
        assert [one.status for one in gallery.copy_to(other)] == ["copied"] * 2
        assert other.show("cy").exception == "Bandaged"
        assert other.delete("cy").erasures[0].found
    assert register(gallery, "cy", 1, visit=1).status == "duplicate"
    gallery.resolve(1, refuse=True)
    assert register(gallery, "cy", 3).status == "enrolled"
    with pytest.raises(irisgrid.InvalidRequest, match="at least one image"):
        gallery.register("dee")


def test_failed_tries_lock_a_subject_for_a_while(gallery, monkeypatch):
    gallery.policy(max_failures=2)
    own, stranger = eyes_of(1, 1)[0], eyes_of(2)[0]
    claims = [gallery.authenticate("ada", one) for one in (stranger, own, stranger, stranger, own)]
    assert [one.status for one in claims] == ["no_match", "match", "no_match", "no_match", "locked"]
    assert claims[-1].score is None
    later = SimpleNamespace(time=lambda: time.time() + 16 * 60)
    monkeypatch.setattr("cluster.registry.authenticating.time", later)
    assert gallery.authenticate("ada", own).status == "match"
