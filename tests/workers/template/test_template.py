import io
import pickle
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from tests.support import masked_strip, quick_template
from workers.errors import InvalidRequest, RejectedImage, UnreadableInput
from workers.pose import Pose
from workers.template import file as template_file
from workers.template.template import Template

TEMPLATE = replace(quick_template(0), problems=("glare",), pose=Pose("level", 128), clarity=0.5)


def test_a_saved_template_loads_whole_and_is_its_owners_alone(tmp_path):
    TEMPLATE.save(path := tmp_path / "ada")
    assert vars(Template.load(str(path))) == vars(TEMPLATE)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda data: b"", "is empty"),
        (lambda data: data[:-1], "damaged: it was cut short"),
        (lambda data: data[:19], "damaged"),
        (lambda data: data[:900] + bytes([data[900] ^ 1]) + data[901:], "damaged"),
        (lambda data: data + bytes(2**20), "too large"),
        (lambda data: pickle.dumps(TEMPLATE), "not a template"),
        (lambda data: TEMPLATE._repr_png_(), "If it is an image"),
    ],
)
def test_a_bad_file_is_refused_by_name_with_the_cause(tmp_path, change, message):
    TEMPLATE.save(path := tmp_path / "ada")
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(UnreadableInput, match=f"ada .*{message}"):
        Template.load(path)


@pytest.mark.parametrize(
    "fields, message",
    [
        ({"version": 3, "pixels": None}, "version 3, which is newer"),
        ({"version": "one"}, "gives no version"),
        ({"pixels": "text"}, "lacks a template's fields"),
        ({"pixels": b"short"}, "size is wrong"),
    ],
)
def test_a_whole_file_with_other_fields_is_refused(tmp_path, fields, message):
    template_file.write_fields(tmp_path / "ada", vars(TEMPLATE) | fields)
    with pytest.raises(UnreadableInput, match=message):
        Template.load(tmp_path / "ada")


def test_a_file_of_version_1_loads_and_is_presumed_upright(tmp_path):
    fields = {"pixels": TEMPLATE.pixels, "digest": TEMPLATE.digest, "problems": ["too_small"]}
    template_file.write_fields(tmp_path / "ada", fields | {"version": 1, "surely_upright": True})
    loaded = Template.load(tmp_path / "ada")
    assert loaded == TEMPLATE and loaded.posed.pose == Pose("presumed")


def test_a_missing_file_is_unreadable(tmp_path):
    with pytest.raises(UnreadableInput, match="No such file"):
        Template.load(tmp_path / "ada")


def test_a_strip_makes_the_same_template_in_any_type_or_order():
    strip = masked_strip(0)
    made = Template.from_strip(strip)
    assert np.array_equal(made.strip, strip)
    masked = np.ma.array(strip.clip(1), mask=strip == 0)
    for same in (strip.astype(float), np.asfortranarray(strip), strip.tolist(), masked):
        assert Template.from_strip(same) == made
    assert Template.from_strip(masked_strip(1)).digest != made.digest
    assert np.array_equal(Image.open(io.BytesIO(made._repr_png_())), strip)


def test_what_is_no_strip_is_refused():
    strip = TEMPLATE.strip
    with pytest.raises(InvalidRequest, match=r"shape \(56, 512\), and this has \(512, 56\)"):
        Template.from_strip(strip.T)
    for wrong in (strip / 255, strip + 200.0, strip > 128, strip * np.nan):
        with pytest.raises(InvalidRequest, match="whole numbers"):
            Template.from_strip(wrong)
    with pytest.raises(RejectedImage):
        Template.from_strip(np.zeros_like(strip))
