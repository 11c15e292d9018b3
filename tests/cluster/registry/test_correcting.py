import pytest

import irisgrid
from tests.support import audit_of, eyes_of, quick_template, register, subjects


def labels(record):
    return [(capture.capture, capture.eye) for capture in record.captures]


@pytest.fixture
def gallery(gallery):
    """Its shards have loaded, and must follow each correction."""
    register(gallery, "ada", 1, measurements={"year": 1970, "height": 170})
    register(gallery, "bob", 2, measurements={"year": 1980})
    yield gallery
    assert not gallery.check().damage


def test_one_capture_is_deleted_but_never_the_last(gallery):
    assert labels(gallery.delete_capture("ada", 1)) == [(2, "right")]
    assert [subjects(gallery.identify(eye)) for eye in eyes_of(1, 1)] == [[], ["ada"]]
    for capture, cause in ((1, "no capture 1, but only 2"), (2, "only capture")):
        with pytest.raises(irisgrid.InvalidRequest, match=cause):
            gallery.delete_capture("ada", capture)
    with pytest.raises(irisgrid.UnknownSubject):
        gallery.delete_capture("eve", 1)


def test_a_replacement_takes_a_new_number_and_must_show_the_same_eye(gallery):
    left, right = eyes_of(1, 1)
    record = gallery.replace_capture("ada", 1, left)
    assert labels(record) == [(2, "right"), (3, "left")]
    assert record.captures[1].measurements == {"year": 1970, "height": 170}
    assert [held.template for held in gallery.templates("ada")] == [eyes_of(1)[1], left]
    for image, cause in (
        (quick_template(7), "not show the eye of capture 3"),
        (right, "not show the eye of capture 3"),
        (eyes_of(1)[1], "already, as capture 2"),
    ):
        with pytest.raises(irisgrid.InvalidRequest, match=cause):
            gallery.replace_capture("ada", 3, image)
    gallery.replace_capture("ada", 3, quick_template(7), force=True)
    assert subjects(gallery.identify(quick_template(7, 1))) == ["ada"]


def test_swapped_labels_are_put_right_together(gallery):
    before = gallery.show("ada")
    with pytest.raises(irisgrid.InvalidRequest, match="enrolled as right"):
        gallery.relabel("ada", {1: "right"})
    after = gallery.relabel("ada", {1: "right", 2: "left"})
    assert labels(after) == [(1, "right"), (2, "left")]
    assert [c.time for c in after.captures] == [c.time for c in before.captures]
    assert gallery.identify(eyes_of(1, 1)[0]).candidates[0].eye == "right"
    assert labels(gallery.relabel("ada", {1: None})) == [(1, None), (2, "left")]


def test_a_measurement_is_corrected_or_erased_in_one_write(gallery, location):
    record = gallery.on_behalf_of("clerk").remeasure("ada", {"year": 1907, "height": None})
    assert [capture.measurements for capture in record.captures] == [{"year": 1907}] * 2
    assert [(e.action, e.subjects) for e in audit_of(location) if e.caller == "clerk"] == [
        ("remeasure", ["ada"])
    ]
    assert subjects(gallery.identify(eyes_of(1, 1)[0], measurements={"year": 1907})) == ["ada"]
    for values, cause in (({"yaer": 1}, "does not keep"), ({"year": float("nan")}, "finite")):
        with pytest.raises(irisgrid.InvalidRequest, match=cause):
            gallery.remeasure("ada", values)


def test_subjects_are_copied_with_their_measurements(gallery, tmp_path, monkeypatch):
    with irisgrid.open(tmp_path / "other") as other:
        register(other, "bob", 3, measurements={"weight": 70})
        results = list(gallery.copy_to(other, ["ada ", "bob", "eve"]))
        assert [(one.status, one.templates) for one in results] == [
            ("copied", 2), ("error", 0), ("error", 0)
        ]  # fmt: skip
        assert "other eyes" in results[1].reason and "no such subject" in results[2].reason
        assert other.show("ada") == gallery.show("ada")
        assert other.status().measures == ("weight", "year", "height")
        other.delete("bob")
        assert [one.status for one in gallery.copy_to(other)] == ["already_there", "error"]
        monkeypatch.setattr("irisgrid.gallery.transfers.MAX_RECORDS", 2)
        gallery.enroll("bob", eyes_of(2, 1)[1])
        assert list(gallery.copy_to(other, allow_erased=True))[1].templates == 3
        assert subjects(other.identify(eyes_of(2, 2)[1])) == ["bob"]
