import pytest

import irisgrid

CLEAN = "path,subject,eye,height\na/1.png,007,left,171.5\nb/2.png,Zoë,right,\n"


def read(tmp_path, text, **options):
    manifest = tmp_path / "list.csv"
    manifest.write_bytes(text if isinstance(text, bytes) else text.encode())
    samples = irisgrid.read_samples(manifest, measures=["height"], **options)
    return [
        s.problem or (s.image.relative_to(tmp_path).as_posix(), s.subject, s.eye, s.measurements)
        for s in samples
    ]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n").replace("/", "\\"),
        CLEAN.replace(",", ";").replace("171.5", "171,5"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", ").replace("path", " Path ").replace("height", "HEIGHT"),
        "Enrolment list\n,,,\n" + CLEAN.replace("\nb", "\n\n,,,\nb"),
        CLEAN.replace("left", "L").replace("right,", "r,NA"),
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(tmp_path, text):
    assert read(tmp_path, text) == [
        ("a/1.png", "007", "left", {"height": 171.5}),
        ("b/2.png", "Zoë", "right", {}),
    ]


@pytest.mark.parametrize(
    "old, new, cause",
    [
        ("171.5", "17l", "row 2: height is '17l'"),
        ("171.5", '"1,715"', "thousands"),
        ("171.5", "171,5", "more cells"),
        ("left", "both", "the eye is 'both'"),
        ("007", "", "no subject"),
    ],
)
def test_a_bad_row_names_its_cause_and_spares_the_others(tmp_path, old, new, cause):
    bad, good = read(tmp_path, CLEAN.replace(old, new))
    assert cause in bad and good[1] == "Zoë"


@pytest.mark.parametrize(
    "text, cause",
    [
        (CLEAN.encode("cp1252"), "UTF-8"),
        (CLEAN.replace("path", "file"), "column 'path'"),
        (CLEAN.replace("subject", "name"), "column 'subject'"),
        (CLEAN.replace("height", "length"), "column 'height'"),
        (CLEAN.replace("eye", "subject"), "two columns"),
        (CLEAN.replace("007", '"007'), "cannot read"),
        (CLEAN.splitlines()[0], "no images"),
    ],
)
def test_a_bad_manifest_names_its_cause(tmp_path, text, cause):
    with pytest.raises(irisgrid.UnreadableInput, match=cause):
        read(tmp_path, text, required=["height"])


def test_rows_that_share_a_probe_are_one_search(tmp_path):
    (tmp_path / "list.csv").write_text("path,probe,h\n1.png,x,\n2.png,,\n3.png,x,5\n4.png,,\n")
    probes = irisgrid.read_probes(tmp_path / "list.csv", measures=["h"])
    assert [(p.name, len(p.samples), p.measurements) for p in probes] == [
        ("x", 2, {"h": 5}),
        ("2.png", 1, {}),
        ("4.png", 1, {}),
    ]


def test_a_folder_names_subjects_and_eyes_and_stray_files_are_passed_over(tmp_path):
    names = ["007/L/1.PNG", "007/2.jpg", "R/right/3.bmp", "loose.png"]
    for name in [*names, "007/Thumbs.db", "007/._2.jpg", ".cache/4.png", "README.txt"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "007/loop").symlink_to(tmp_path)
    found = {
        (s.image.name, s.subject, s.eye, bool(s.problem)) for s in irisgrid.read_samples(tmp_path)
    }
    assert found == {
        ("1.PNG", "007", "left", False),
        ("2.jpg", "007", None, False),
        ("3.bmp", "R", "right", False),
        ("loose.png", None, None, True),
    }


def test_files_of_one_name_are_not_taken_for_one_subject():
    samples = irisgrid.read_samples("a/1.png", "b/1.png", "ada.png")
    assert [bool(sample.problem) for sample in samples] == [True, True, False]
    assert samples[2].subject == "ada"
    assert {s.subject for s in irisgrid.read_samples("a/1.png", "b/1.png", subject="x")} == {"x"}
