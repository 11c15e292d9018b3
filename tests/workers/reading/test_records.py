import base64
import zipfile
from contextlib import suppress

import numpy as np
import pytest

import irisgrid
from tests.records import cbeff, encoded, iso_2005, iso_2011, nist, tagged
from tests.support import eye, shared
from workers.reading.pictures import read_pictures

EYES = ("left", "right")
# A 2005 record gives one size for all its images.
BOTH = [(label, np.pad(eye(n), 99, "edge")[90:410, 90:490]) for n, label in enumerate(EYES)]
SMALL = [(label, pixels[100:124, 100:130]) for label, pixels in BOTH]
XML_TRANSACTION = (
    b'<?xml version="1.0"?><itl:NISTBiometricInformationExchangePackage xmlns:itl="i"/>'
)


@pytest.mark.parametrize(
    "write",
    [
        iso_2011,
        lambda eyes: iso_2011(eyes, "JPEG2000", qualities=0),
        lambda eyes: iso_2011(eyes, "raw", qualities=2) + b"trailing",
        lambda eyes: iso_2011([(e, p.astype(np.uint16) << 4) for e, p in eyes], "raw"),
        lambda eyes: iso_2011([(e, np.dstack([p] * 3)) for e, p in eyes]),
        lambda eyes: iso_2011(eyes, mirrored=True),
        lambda eyes: iso_2011(eyes, upside_down=True, length=0),
        lambda eyes: iso_2011(eyes, length=len(iso_2011(eyes))),
        lambda eyes: iso_2011(eyes, pad=3),
        iso_2005,
        lambda eyes: iso_2005(eyes, "raw", mirrored=True, upside_down=True),
        cbeff,
        lambda eyes: cbeff(eyes, lambda data: base64.urlsafe_b64encode(data).rstrip(b"=")),
        lambda eyes: b"\xef\xbb\xbf" + cbeff(eyes, base64.encodebytes),
        lambda eyes: cbeff(eyes).decode().encode("utf-16"),
        nist,
        lambda eyes: nist(eyes, "JPEG2000", digits=1) + b"\r\n\0\0",
        lambda eyes: nist(eyes, "raw", digits=9, mirrored=True),
        lambda eyes: nist(eyes, upside_down=True, changed={21: "17.999:", 6: "?", 11: None}),
        lambda eyes: nist([(e, p.astype(np.uint16) << 4) for e, p in eyes], "raw"),
        lambda eyes: nist([(e, np.dstack([p] * 3)) for e, p in eyes], "raw"),
        lambda eyes: nist([(e, np.dstack([p * np.uint16(257)] * 3)) for e, p in eyes], "raw"),
        lambda eyes: nist(
            [(e, np.dstack([p, p // 9, p // 7])) for e, p in eyes],
            "raw",
            changed={11: "none ", 13: "sYCC"},
        ),
    ],
)
def test_a_record_gives_both_eyes_upright(write):
    pictures = read_pictures(write(BOTH))
    assert [picture.eye for picture in pictures] == ["left", "right"]
    assert all(
        np.array_equal(p.pixels, pixels) for p, (_, pixels) in zip(pictures, BOTH, strict=True)
    )


@pytest.mark.parametrize("write", [cbeff, nist])
def test_a_missing_eye_is_passed_over(write):
    assert [p.eye for p in read_pictures(write([("left", None), BOTH[1]]))] == ["right"]


def test_a_transaction_may_hold_several_images_of_an_eye_and_unlabelled_ones():
    pixels, labels = BOTH[0][1], ["left", None, "left", "right"]
    pictures = read_pictures(nist([(label, pixels) for label in labels], "JPEG"))
    (decoded,) = read_pictures(encoded(pixels, "JPEG"))
    assert [picture.eye for picture in pictures] == labels
    assert all(np.array_equal(picture.pixels, decoded.pixels) for picture in pictures)


def test_a_raw_image_may_hold_the_separators_and_tags_of_its_transaction():
    text = b"\x1d17.003:1\x1d17.999:\x1e\x1f\x1c"
    (picture,) = read_pictures(nist([("left", np.frombuffer(text, np.uint8)[None])], "raw"))
    assert (picture.eye, picture.pixels.tobytes()) == ("left", text)


@pytest.mark.parametrize(
    "data, cause",
    [
        (iso_2011(SMALL)[:-9], "cut short"),
        (iso_2011(SMALL).replace(b"020", b"030", 1), "edition"),
        (iso_2011(SMALL * 17), "the limit is 32"),
        (iso_2011([(None, np.zeros((4000, 4001), np.uint8))] * 2), "the limit is 32,000,000"),
        (iso_2005(SMALL, polar=1), "polar"),
        (iso_2005(SMALL, "JPEG-LS"), "JPEG-LS"),
        (cbeff([("left", None)]), "no iris"),
        (cbeff(SMALL)[:-9], "cannot read the XML"),
        (cbeff(SMALL, lambda data: b"!" + base64.b64encode(data)), "base64"),
        (b"<html></html>", "not CBEFF"),
        (b'<!DOCTYPE BIR [<!ENTITY a "b">]><BIR>&a;</BIR>', "DTD"),
        (b"<BIR>" + b"<a/>" * 60_000, "the limit is 50,000"),
        (nist([]), "no iris record"),
        (nist([("left", None)]), "no image in its iris records"),
        (nist(SMALL, changed={11: "WSQ20"}), "WSQ"),
        (nist(SMALL)[:-9], "cut short, or the length of its record 6"),
        (nist(SMALL).replace(b"\n", b"\r\n"), "length of its record 5 is wrong"),
        (nist(SMALL) + b"\n" + nist(SMALL), "several transactions"),
        (nist(SMALL).replace(b"17.999:", b"17.999;"), "without a tag"),
        (nist(SMALL, changed={3: "L"}), "17.003 is not a number"),
        (nist(SMALL, "raw", changed={6: None}), "does not fit 0x24"),
        (nist(SMALL * 17), "33 images; the limit is 32"),
        (nist([(None, np.zeros((4000, 4001), np.uint8))] * 2, "raw"), "32,008,000 pixels"),
        (nist([(None, None)] * 1000), "records; the limit is 1,000"),
        (nist(SMALL, changed={21: "\x1d17.21:" * 1000}), "fields in one record"),
        (tagged(1, {2: "0500"}), "does not list its records"),
        (XML_TRANSACTION, "XML encoding"),
        (XML_TRANSACTION.decode().encode("utf-16"), "XML encoding"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_record_is_refused_with_its_cause(data, cause):
    with pytest.raises(irisgrid.UnreadableInput, match=cause):
        read_pictures(data)


def seeds():
    images = [
        encoded(SMALL[0][1], kind) for kind in ("PNG", "JPEG", "JPEG2000", "BMP", "TIFF", "PPM")
    ]
    records = [iso_2011(SMALL), iso_2011(SMALL, "raw"), iso_2005(SMALL, "raw"), cbeff(SMALL)]
    return [*records, nist(SMALL), nist(SMALL, "raw", mirrored=True), *images]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("number", range(12))
def test_damage_gives_pictures_or_our_own_error(number):
    whole, random = seeds()[number], np.random.default_rng(number)
    refused = 300
    for _ in range(300):
        data = np.frombuffer(whole, np.uint8).copy()
        places = random.integers(random.choice([min(len(data), 150), len(data)]), size=3)
        data[places] = random.choice([0, 255, random.integers(256)])
        with suppress(irisgrid.UnreadableInput):
            assert all(p.pixels.ndim == 2 for p in read_pictures(data.tobytes()))
            refused -= 1
    assert refused


@pytest.mark.parametrize("number", range(6))
def test_a_record_cut_anywhere_is_refused(number):
    whole = seeds()[number]
    for length in range(0, len(whole), 7):
        with pytest.raises(irisgrid.UnreadableInput):
            read_pictures(whole[:length])


@pytest.mark.parametrize("write", [iso_2011, nist])
def test_both_eyes_of_a_record_enrol_and_search_as_one(tmp_path, write):
    (folder := tmp_path / "people" / "Zoë 007").mkdir(parents=True)
    (folder / "eyes.DAT").write_bytes(write(BOTH))
    (folder / "notes.xml").write_text("<notes/>")
    later = cbeff([("left", eye(0, 1)), ("right", eye(1, 1))])
    with irisgrid.open(tmp_path / "gallery") as gallery:
        results = gallery.enroll_many(irisgrid.read_samples(tmp_path / "people"))
        assert [(r.source.rpartition("#")[2], r.status) for r in results] == [
            ("left", "enrolled"),
            ("right", "enrolled"),
        ]
        (both,) = gallery.identify(later).candidates
        (one,) = gallery.identify(irisgrid.extract(later, "right")).candidates
    assert (both.subject, one.eye) == ("Zoë 007", "right") and both.score > one.score
    assert irisgrid.compare(write(BOTH), later).score > one.score
    with pytest.raises(irisgrid.UnreadableInput, match="which eye"):
        irisgrid.extract(later)


def test_a_folders_transactions_that_cannot_be_used_are_reported(tmp_path):
    (folder := tmp_path / "people" / "ada").mkdir(parents=True)
    for name, data in {"a.EFT": b"", "b.an2": nist([]), "c.xml": XML_TRANSACTION}.items():
        (folder / name).write_bytes(data)
    with irisgrid.open(tmp_path / "gallery") as gallery:
        results = gallery.enroll_many(irisgrid.read_samples(tmp_path / "people"))
        for result, cause in zip(results, ("empty", "no iris record", "XML"), strict=True):
            assert cause in result.reason


def test_nists_own_transaction_gives_the_picture_that_it_holds():
    data = shared("nist/type-17-iris.an2").read_bytes()
    (picture,), (inner,) = read_pictures(data), read_pictures(data[data.index(b"\x89PNG") :])
    assert (picture.eye, picture.pixels.shape) == ("left", (312, 449))
    assert np.array_equal(picture.pixels, inner.pixels)


def test_every_third_party_record_enrols_but_the_smallest(tmp_path):
    with irisgrid.open(tmp_path) as gallery:
        samples = (irisgrid.Sample(path, path.stem) for path in shared("iso").iterdir())
        results = {result.subject: result.status for result in gallery.enroll_many(samples)}
        assert results.pop("2011-png-76x47") == "rejected"
        assert list(results.values()) == ["enrolled"] * 5
        with zipfile.ZipFile(shared("mosip-toolkit/iris-data.zip")) as archive:
            files = {archive.read(name) for name in archive.namelist() if name.endswith(".xml")}
        results = list(
            gallery.enroll_many((irisgrid.Sample(data, "toolkit") for data in files), force=True)
        )
    assert sum(result.status == "enrolled" for result in results) == 16
    assert not any(result.status == "rejected" for result in results)
