import pytest

import irisgrid
from tests.support import quick_template


def folder(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def eyes(root, names, **options):
    """The first letter of each file's eye, or a dash."""
    samples = irisgrid.read_samples(folder(root, names), **options)
    found = {sample.image: sample.eye for sample in samples}
    return "".join((found[root / name] or "-")[0] for name in names)


def numbered(pattern, count):
    return [pattern.format(n) for n in range(1, count + 1)]


@pytest.mark.parametrize(
    "names, expected",
    [
        ("001/01_L.bmp 001/06_R.bmp 002/01_L.bmp", "lrl"),
        ("001/001L_1.png 001/001R_1.png", "lr"),
        ("ada/left.png ada/RIGHT-2.png ada/3.png", "lr-"),
        ("001/S1001R01.jpg S1002/S1002L01.jpg", "rl"),
        ("ada/ada_left_1.png Ann-L/ann_l_R.png", "lr"),
        ("ada/LeftEye.png ada/clinic_right_eye.png ada/iris-L.png", "lrl"),
        ("001/L1.png 001/R1.png", "lr"),
        ("ada/Left-Eye/1.png ada/eye_R/1.png", "lr"),
    ],
)
def test_a_files_name_gives_its_eye(tmp_path, names, expected):
    assert eyes(tmp_path, names.split()) == expected


@pytest.mark.parametrize(
    "names",
    [
        "a/Wright.png a/bright_1.png a/cleft.png a/carl1.png a/aeval1.bmp",
        "a/Samuel_L_Jackson.png a/john_r.png a/Émile_R.png",
        "Ann_L/Ann_L_1.png Right/right_1.png 001L/001L_1.png",
        "a/gaze_left.png a/looking-right.png a/top_left.png",
        "a/left_right.png a/L_R.png a/left_eye_and_right_eye.png a/left_eye_gaze_right.png",
        "a/L1000123.jpg a/R0012345.jpg",
        "a/12345678L.png a/87654321R.png",
        "a/001_R1.png a/001_R2.png",
        "a/01_R.png a/01_G.png a/01_B.png",
        "a/iris10k.bmp a/iris10l.bmp",
    ],
)
def test_a_name_that_could_mean_something_else_gives_no_eye(tmp_path, names):
    assert set(eyes(tmp_path, names.split())) == {"-"}


def test_a_name_that_contradicts_its_folder_is_reported(tmp_path):
    [sample] = irisgrid.read_samples(folder(tmp_path, ["001/L/01_R.bmp"]))
    assert "folder says left eye, and its name right" in sample.problem


def test_one_subjects_folder_and_files_give_their_eyes(tmp_path):
    assert eyes(tmp_path, ["L/1.png", "R/1.png", "2_L.png"], subject="ada") == "lrl"
    samples = irisgrid.read_samples("left.png", "01_R.bmp", subject="ada")
    assert [sample.eye for sample in samples] == ["left", "right"]


def test_a_file_named_for_an_eye_is_no_subject():
    assert all("--subject" in s.problem for s in irisgrid.read_samples("left.png", "R.png"))


@pytest.mark.parametrize(
    "names",
    [
        "L/1.png R/1.png",
        "left/1.png",
        "L/1.png R/1.png face/1.png",
        "left/001/1.png right/001/1.png",
        "session1/L/1.png session2/L/1.png",
        "2024-01-05/1.png 2025-03-01/1.png",
    ],
)
def test_a_folder_one_level_too_low_is_refused(tmp_path, names):
    with pytest.raises(irisgrid.UnreadableInput, match=r"named like an eye or a session.*--subj"):
        irisgrid.read_samples(folder(tmp_path, names.split()))
    assert len(irisgrid.read_probes(tmp_path)) == len(names.split())


@pytest.mark.parametrize(
    "names, advice",
    [
        (numbered("people/{:03}/1.png", 12), "12 folders in .*people"),
        ([*numbered("people/p{}/L/1.png", 12), "probes/1.png"], "12 folders in .*people"),
        (numbered("set/images/{}/1.png", 12), "12 folders in .*images"),
        (numbered("a/{}/1.png", 60) + numbered("b/{}/1.png", 50), "60 folders in .*a "),
    ],
)
def test_a_folder_one_level_too_high_is_refused(tmp_path, names, advice):
    with pytest.raises(irisgrid.UnreadableInput, match=advice):
        irisgrid.read_samples(folder(tmp_path, names))
    assert len(irisgrid.read_probes(tmp_path)) == len(names)
    assert len(irisgrid.read_samples(tmp_path, subject="ada")) == len(names)


@pytest.mark.parametrize(
    "names",
    [
        numbered("ada/session{}/L/1.png", 60),
        numbered("ada/2024-03-{:02}/1.png", 20) + numbered("ada/202404{:02}/1.png", 20),
        numbered("ada/{}/1.png", 9),
        numbered("ada/{}/1.png", 20) + numbered("bob/{}/1.png", 2),
        [f"{letter}/1.png" for letter in "ABLR"],
        ["L/left/1.png", "R/right/1.png"],
        ["R/1.png", "ada/1.png"],
    ],
)
def test_sessions_and_oddly_named_subjects_are_not_refused(tmp_path, names):
    samples = irisgrid.read_samples(folder(tmp_path, names))
    assert sorted(s.subject for s in samples) == sorted(name.split("/")[0] for name in names)
    assert not any(sample.problem for sample in samples)


def test_every_kind_that_is_read_is_found_and_the_rest_are_counted_and_named(tmp_path, caplog):
    read = [f"{n}/a.{end}" for n, end in enumerate(["webp", "HEIC", "avif", "jfif", "j2c", "mp4"])]
    for name in (*read, "6/a.cr2", "0/notes.txt", "Thumbs.db"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(b"x")
    quick_template(0).save(tmp_path / "0" / "saved")
    samples = irisgrid.read_samples(tmp_path)
    names = sorted(str(sample.image.relative_to(tmp_path)) for sample in samples)
    assert names == sorted([*read, "6/a.cr2", "0/saved"])
    assert "2 files are not read" in caplog.text and "'Thumbs.db', '0/notes.txt'" in caplog.text
    with irisgrid.open(tmp_path / "gallery") as gallery:
        statuses = [result.status for result in gallery.enroll_many(samples)]
    assert statuses == ["error", "enrolled", *["error"] * 6]


@pytest.mark.parametrize(
    "names, expected",
    [
        (["008_L", "008_R"], [("008", "left"), ("008", "right")]),
        (["008-r_2"], [("008", "right")]),
        (["Ann Lee left eye"], [("Ann Lee", "left")]),
        (["ann_L", "ann_R"], [("ann", "left"), ("ann", "right")]),
        (["Samuel L", "008L2x"], [("Samuel L", None), ("008L2x", None)]),
    ],
)
def test_files_that_are_named_for_one_persons_eyes_are_one_subject(names, expected):
    samples = irisgrid.read_samples(*(f"{name}.jpg" for name in names))
    assert [(sample.subject, sample.eye) for sample in samples] == expected
