from pathlib import Path

import pytest

import irisgrid

#: Each file's subject and eye, or None if it is to be passed over.
SETS = {
    "CASIA 4": {
        "001/L/S1001L01.jpg": ("001", "left"),
        "002/R/S1002R10.jpg": ("002", "right"),
        "002/R/Thumbs.db": None,
    },
    "CASIA twins": {
        "00/1L/S3001L01.jpg": ("00-1", "left"),
        "00/2L/S3002L01.jpg": ("00-2", "left"),
        "01/1R/S3011R01.jpg": ("01-1", "right"),
    },
    "CASIA 2": {"0000/0000_000.bmp": ("0000", None), "0001/0001_019.bmp": ("0001", None)},
    "CASIA 1": {"001/1/001_1_1.bmp": ("001", None), "002/2/002_2_4.bmp": ("002", None)},
    "IITD": {
        "001/01_L.bmp": ("001", "left"),
        "014/06_R.bmp": ("014", "right"),
        "Normalized_Images/001_1.bmp": None,
        "Readme.txt": None,
    },
    "MMU 1": {"1/left/annl1.bmp": ("1", "left"), "13/right/bo_1.bmp": ("13", "right")},
    "MMU 2": {"010105.bmp": ("01", "left"), "1000201.bmp": ("100", "right")},
    "MMU 2 in folders": {"1/010201.bmp": ("1", "right"), "100/1000101.bmp": ("100", "left")},
}


def lay_out(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


@pytest.mark.parametrize("within", ["", "download/The Database"])
@pytest.mark.parametrize("files", SETS.values(), ids=SETS)
def test_a_published_set_is_labelled_as_its_publisher_means(tmp_path, files, within):
    lay_out(top := tmp_path / within, files)
    samples = irisgrid.read_dataset(tmp_path)
    labels = {str(Path(s.name).relative_to(top)): (s.subject, s.eye) for s in samples}
    assert labels == {name: label for name, label in files.items() if label}
    assert not any(sample.problem for sample in samples)


def test_a_stray_picture_is_reported_and_the_rest_are_read(tmp_path):
    lay_out(tmp_path, [*SETS["MMU 2"], "figure.png"])
    *eyes, stray = irisgrid.read_dataset(tmp_path)
    assert [one.eye for one in eyes] == ["left", "right"] and "no subject" in stray.problem


def test_names_that_only_look_like_a_sets_keep_their_folders_subject(tmp_path):
    lay_out(tmp_path, ["ada/240101.bmp", "bo/240201.bmp", "7/240102.bmp"])
    assert irisgrid.read_dataset(tmp_path) == irisgrid.read_samples(tmp_path)


def test_two_sets_side_by_side_are_not_mixed(tmp_path):
    for name, digit in (("Interval", 1), ("Lamp", 2)):
        lay_out(tmp_path / name, [f"{n:03}/L/S{digit}{n:03}L01.jpg" for n in range(60)])
    with pytest.raises(irisgrid.UnreadableInput, match="give that folder"):
        irisgrid.read_dataset(tmp_path)
