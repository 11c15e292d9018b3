import datetime
import re
import zipfile

import openpyxl
import pytest

import irisgrid

HEADER = ("path", "subject", "eye", "height")
SHEET = "xl/worksheets/sheet1.xml"


def workbook(tmp_path, *rows, formats=None, merged=(), **other_sheets):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell, number_format in (formats or {}).items():
        book.active[cell].number_format = number_format
    for area in merged:
        book.active.merge_cells(area)
    for title, row in other_sheets.items():
        book.create_sheet(title).append(row)
    book.save(tmp_path / "list.xlsx")
    return tmp_path / "list.xlsx"


def edit(path, part, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old in parts[part]
    parts[part] = parts[part].replace(old, new, 1)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in parts.items():
            archive.writestr(name, data)


def read(path):
    samples = irisgrid.read_samples(path, measures=["height"])
    return [s.problem or (s.name, s.subject, s.eye, s.measurements) for s in samples]


def test_a_workbook_reads_as_its_csv_would(tmp_path):
    rows = [("Enrolment list",), (), HEADER, ("a.png", "007", "L", 1.715), (), ("b.png", "Zoë")]
    assert read(workbook(tmp_path, *rows, notes=("made in May",))) == [
        ("a.png", "007", "left", {"height": 1.715}),
        ("b.png", "Zoë", None, {}),
    ]


@pytest.mark.parametrize(
    "value, number_format, subject",
    [(7, "General", "7"), (7, "000", "007"), (123456789012345.0, "General", "123456789012345")],
)
def test_a_number_names_a_subject_with_all_its_digits(tmp_path, value, number_format, subject):
    path = workbook(tmp_path, HEADER, ("a.png", value), formats={"B2": number_format})
    assert read(path) == [("a.png", subject, None, {})]


@pytest.mark.parametrize(
    "cells, formats, cause",
    [
        ((datetime.date(2024, 3, 1),), {}, "a date"),
        ((1234567890123450000,), {}, "too long for Excel"),
        ((7,), {"B3": '"P"000'}, "shown as"),
        (("#N/A",), {}, "error value"),
        (("=A3",), {}, "no saved result"),
        (("ada", "L", "=1+1"), {}, "no saved result"),
        (("ada", "L", datetime.date(1975, 1, 1)), {}, "not a plain number"),
    ],
)
def test_a_cell_that_may_not_be_what_was_typed_is_reported(tmp_path, cells, formats, cause):
    bad, good = read(workbook(tmp_path, HEADER, (), ("a", *cells), ("b", "bob"), formats=formats))
    assert "row 3" in bad and cause in bad and good[1] == "bob"


def test_a_formula_gives_its_saved_result(tmp_path):
    path = workbook(tmp_path, HEADER, ("a.png", "ada", '=""', "=170+1"))
    edit(path, SHEET, b'<c r="C2">', b'<c r="C2" t="str">')
    edit(path, SHEET, b"170+1</f><v />", b"170+1</f><v>171</v>")
    assert read(path) == [("a.png", "ada", None, {"height": 171})]


def with_cells(tmp_path, cells, header=HEADER, **layout):
    """Rows for a.png and b.png, whose cells that are named have this XML after their address."""
    rows = [[name, "ada", "L", 171] for name in ("a.png", "b.png")]
    for cell in cells:
        rows[int(cell[1]) - 2]["ABCD".index(cell[0])] = 99
    path = workbook(tmp_path, header, *rows, **layout)
    with zipfile.ZipFile(path) as archive:
        sheet = archive.read(SHEET).decode()
    for cell, xml in cells.items():
        old = re.search(f'<c r="{cell}"( s="\\d+")?.*?</c>', sheet)
        edit(path, SHEET, old[0].encode(), f'<c r="{cell}"{old[1] or ""}{xml}</c>'.encode())
    return path


ZERO = "><f>Z9</f><v>0</v>"


@pytest.mark.parametrize(
    "cells, formats",
    [
        ({"B3": ZERO}, {}),
        ({"B3": ZERO}, {"B3": "000"}),
        ({"B3": ' t="str"><f>TEXT(Z9,"000")</f><v>000</v>'}, {}),
        (
            {
                "B2": '><f t="shared" ref="B2:B3" si="0">Z8</f><v>7</v>',
                "B3": '><f t="shared" si="0"/><v>0</v>',
            },
            {},
        ),
        ({"B2": '><f t="array" ref="B2:B3">Z8:Z9</f><v>7</v>', "B3": "><v>0</v>"}, {}),
        ({"D3": ZERO}, {"D3": "0.0"}),
    ],
    ids=["number", "padded", "text", "filled down", "array", "measurement"],
)
def test_a_zero_that_a_formula_gives_is_reported(tmp_path, cells, formats):
    good, bad = read(with_cells(tmp_path, cells, formats=formats))
    assert good[0] == "a.png" and "row 3" in bad and "blank cell" in bad


def test_a_formulas_zero_is_reported_in_each_row_that_it_is_merged_over(tmp_path):
    first, second = read(with_cells(tmp_path, {"B2": ZERO}, merged=["B2:B3"]))
    assert "blank cell" in first and "blank cell" in second


def test_a_formulas_zero_does_not_join_two_searches(tmp_path):
    path = with_cells(tmp_path, {"B2": ZERO, "B3": ZERO}, header=("path", "probe", "eye", "height"))
    first, second = irisgrid.read_probes(path)
    assert "blank cell" in first.samples[0].problem and "blank cell" in second.samples[0].problem


def test_a_zero_that_is_typed_or_in_an_unused_column_is_no_fault(tmp_path):
    path = with_cells(tmp_path, {"B2": "><v>0</v>", "D2": "><v>0</v>", "D3": ZERO})
    assert read(path)[0] == ("a.png", "0", "left", {"height": 0})
    assert not any(sample.problem for sample in irisgrid.read_samples(path))


@pytest.mark.parametrize(
    "row",
    [
        b'<row r="4" hidden="1">',
        b'<row r="4" hidden="true" outlineLevel="1">',
        b'<row r="4" ht="0" customHeight="1">',
    ],
    ids=["hidden or filtered", "collapsed", "no height"],
)
def test_a_hidden_row_is_reported(tmp_path, row):
    path = workbook(tmp_path, HEADER, ("a.png", "ada"), (), ("b.png", "bob"), ("c.png", "cy"))
    edit(path, SHEET, b'<row r="4">', row)
    edit(path, SHEET, b'<row r="5">', b'<row r="5" hidden="false" outlineLevel="1" ht="15">')
    ada, bob, cy = read(path)
    assert "row 4: it is hidden" in bob and (ada[1], cy[1]) == ("ada", "cy")
    assert "hidden" in irisgrid.read_samples(path, subject="ada")[1].problem
    assert "hidden" in irisgrid.read_probes(path)[1].samples[0].problem


def test_a_hidden_row_is_known_in_a_sheet_that_does_not_number_its_rows(tmp_path):
    path = workbook(tmp_path, HEADER, ("a.png", "ada"), ("b.png", "bob"))
    edit(path, SHEET, b'<row r="2">', b"<row>")
    edit(path, SHEET, b'<row r="3">', b'<row hidden="1">')
    ada, bob = read(path)
    assert ada[1] == "ada" and "row 3: it is hidden" in bob


def test_rows_beyond_a_sheets_declared_size_are_read(tmp_path):
    path = workbook(tmp_path, HEADER, ("a.png", "ada"))
    edit(path, SHEET, b'ref="A1:D2"', b'ref="A1"')
    assert read(path) == [("a.png", "ada", None, {})]


def test_merged_cells_read_as_if_each_row_had_their_value(tmp_path):
    ada = [("a.png", 7, "L", 171), ("b.png", 7, "L", 171), (), ("c.png", 7, "R", 171)]
    rows = [("Enrolment list",), HEADER, (), *ada, ("d.png", "bob"), ("e.png",)]
    clean = read(workbook(tmp_path, *rows, formats={f"B{n}": "000" for n in (4, 5, 7)}))
    areas = ["A1:D1", "A2:A3", "B2:B3", "D2:E3", "B4:B7", "C4:C5", "D4:E7"]
    assert read(workbook(tmp_path, *rows, formats={"B4": "000"}, merged=areas)) == clean
    assert clean[2] == ("c.png", "007", "right", {"height": 171}) and "no subject" in clean[4]


def test_a_merged_cell_that_may_not_be_what_was_typed_is_reported_in_each_row(tmp_path):
    rows = [HEADER, ("a.png", datetime.date(2024, 3, 1)), ("b.png",)]
    first, second = read(workbook(tmp_path, *rows, merged=["B2:B3"]))
    assert "a date" in first and "a date" in second and "row 3" in second


def test_a_second_list_is_not_passed_over(tmp_path):
    with pytest.raises(irisgrid.UnreadableInput, match=r"each of the sheets.*June"):
        read(workbook(tmp_path, HEADER, ("a.png", "ada"), June=HEADER))


@pytest.mark.parametrize(
    "part, old, new, times, cause",
    [
        (SHEET, b"<sheetData>", b" " * 2**20, 65, "bytes when unpacked"),
        (SHEET, b"<sheetData>", b"<row/>", 1_000_000, "XML elements"),
        ("xl/styles.xml", b"<fonts", b"<xf/>", 200_000, "elements of style"),
        (SHEET, b"</sheetData>", b'<row><c r="XFD1"/></row>', 400, "cells"),
        (SHEET, b"<pageMargins", b'<mergeCell ref="XFD2:XFD999999"/>', 400, "cells"),
        (SHEET, b"<worksheet", b'<!DOCTYPE a [<!ENTITY b "c">]>', 1, "damaged"),
        (SHEET, b"</sheetData>", b"<", 1, "damaged"),
    ],
    ids=["bytes", "elements", "styles", "cells", "merged cells", "entities", "broken XML"],
)
def test_a_bomb_or_a_damaged_workbook_is_refused(tmp_path, part, old, new, times, cause):
    path = workbook(tmp_path, HEADER, ("a.png", "ada"))
    edit(path, part, old, new * times + old)
    with pytest.raises(irisgrid.UnreadableInput, match=cause):
        read(path)


def test_a_file_that_is_no_workbook_says_so(tmp_path):
    (tmp_path / "list.xlsx").write_text("path,subject\n")
    with pytest.raises(irisgrid.UnreadableInput, match=r"no \.xlsx workbook"):
        read(tmp_path / "list.xlsx")
