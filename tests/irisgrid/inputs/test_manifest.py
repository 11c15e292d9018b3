import pytest

import irisgrid
from tests.records import cbeff
from tests.support import eye

NOT_NAMES = [
    *("#N/A", "#REF!", "#DIV/0!", "#NAME?", "#VALUE!", "#NV", "#¡VALOR!", "#####", "Err:502"),
    *("1.23457E+11", "1,23457E+11", "1e+05", "NA", "n/a", "NULL", "nan", "-", "unknown"),
]


def written(tmp_path, text, name="list.csv", encoding="utf-8"):
    (tmp_path / name).write_text(text, encoding)
    return tmp_path / name


@pytest.mark.parametrize("value", NOT_NAMES)
def test_what_stands_in_for_a_subject_is_reported(tmp_path, value):
    manifest = written(tmp_path, f"path;subject\n1.png;ada\n2.png;{value}\n")
    good, bad = irisgrid.read_samples(manifest)
    assert not good.problem and f"row 3: the subject is {value!r}" in bad.problem


@pytest.mark.parametrize("value", NOT_NAMES)
def test_what_stands_in_for_a_probe_joins_no_rows(tmp_path, value):
    manifest = written(tmp_path, f"path;probe\n1.png;{value}\n2.png;{value}\n")
    first, second = irisgrid.read_probes(manifest)
    assert "row 2: the probe is" in first.samples[0].problem
    assert "row 3: the probe is" in second.samples[0].problem


@pytest.mark.parametrize("name", ["#12", "#A12/3", "12E345", "1E5", "Na", "Nan", 'Al "Bo"', "0"])
def test_an_odd_name_is_still_a_name(tmp_path, name):
    [sample] = irisgrid.read_samples(written(tmp_path, f"path,subject\n1.png,{name}\n"))
    assert (sample.subject, sample.problem) == (name, None)


def test_an_error_value_in_a_column_that_is_not_used_does_no_harm(tmp_path):
    manifest = written(tmp_path, "path,subject,probe\n1.png,#N/A,x\n2.png,ada,#N/A\n")
    assert not irisgrid.read_probes(manifest)[0].samples[0].problem
    assert not irisgrid.read_samples(manifest)[1].problem
    assert not any(sample.problem for sample in irisgrid.read_samples(manifest, subject="bob"))


def test_file_names_give_the_eyes_only_if_no_column_does(tmp_path):
    unlabelled = written(tmp_path, "path,subject\n1/01_L.bmp,1\n1/06_R.bmp,1\n")
    assert [sample.eye for sample in irisgrid.read_samples(unlabelled)] == ["left", "right"]
    labelled = written(tmp_path, "path,subject,eye\n1/01_L.bmp,1,R\n1/06_R.bmp,1,\n")
    assert [sample.eye for sample in irisgrid.read_samples(labelled)] == ["right", None]


def test_a_txt_file_is_a_manifest_unless_it_is_a_record(tmp_path):
    manifest = written(tmp_path, "path\tsubject\n1.png\tada\n", "list.txt")
    record = written(tmp_path, cbeff([("left", eye(0))]).decode(), "bob.txt")
    assert [sample.subject for sample in irisgrid.read_samples(manifest, record)] == ["ada", "bob"]


@pytest.mark.parametrize(
    "name, encoding, cause",
    [
        ("list.txt", "utf-16", "not UTF-8 text: save it as CSV UTF-8"),
        ("list.csv", "utf-16-le", "not UTF-8 text: save it as CSV UTF-8"),
        ("list.xls", "utf-8", r"\.xls spreadsheet: save it as \.xlsx"),
        ("list.ODS", "utf-8", r"\.ods spreadsheet: save it as \.xlsx"),
    ],
)
def test_a_list_in_a_form_that_is_not_read_says_how_to_save_it(tmp_path, name, encoding, cause):
    with pytest.raises(irisgrid.UnreadableInput, match=cause):
        irisgrid.read_samples(written(tmp_path, "path\tsubject\n1.png\tada\n", name, encoding))


@pytest.mark.parametrize(
    "text, row",
    [
        ('path,subject\n1.png,a\n2.png,"b\n3.png,c\n', 3),
        ('path,subject\n1.png,a\n\n2.png,"b" c\n', 4),
        ('path,subject\n1.png,"a\n' + "2.png,b\n" * 20_000, 2),
        ('path,subject,note\n1.png,a,glasses\n2.png,b,"\n3.png,c,"\n', 3),
        ('subject;path\n"a;1.png\nb";2.png\n', 2),
        ('"path,subject\n1.png,a\n', 1),
        ('path;"subject\n1.png;a\n', 1),
    ],
    ids=["open", "closed early", "long", "ditto marks", "two", "header", "later in header"],
)
def test_a_stray_quote_is_named_with_its_row(tmp_path, text, row):
    with pytest.raises(irisgrid.UnreadableInput, match=f"row {row}: it has a stray quote"):
        irisgrid.read_samples(written(tmp_path, text))


def test_a_stray_quote_does_not_become_part_of_a_name(tmp_path):
    [sample] = irisgrid.read_samples(written(tmp_path, 'path,subject\n1.png,ada"\n'))
    assert "row 2" in sample.problem and "stray quote" in sample.problem


@pytest.mark.parametrize(
    "text",
    [
        'path,subject,note\n1.png,a,"one, two,\nthree, four, five"\n',
        'note,path,subject\n"one\ntwo",1.png,a\n',
        '"path";"subject"\n"1.png";"a"\n',
    ],
)
def test_sound_quotes_are_read(tmp_path, text):
    [sample] = irisgrid.read_samples(written(tmp_path, text))
    assert (sample.name, sample.subject, sample.problem) == ("1.png", "a", None)


@pytest.mark.parametrize("heading", ["Birth Year", "birth-year", "BIRTH_YEAR"])
def test_a_measurement_is_found_however_its_words_are_joined(tmp_path, heading):
    manifest = written(tmp_path, f"path,{heading}\n1.png,1975\n")
    [probe] = irisgrid.read_probes(manifest, measures=["birth_year"])
    assert probe.measurements == {"birth_year": 1975}


def test_a_row_without_a_subject_is_reported_with_its_number(tmp_path):
    [sample] = irisgrid.read_samples(written(tmp_path, "path,subject\n1.png,\n"))
    assert "row 2: it has no subject" in sample.problem
