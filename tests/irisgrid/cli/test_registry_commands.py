import json

import pytest
from click.testing import CliRunner

from irisgrid.cli import main
from irisgrid.inputs.subject_lists import read_subjects
from tests.support import save_eye
from workers.errors import UnreadableInput


@pytest.fixture
def run(tmp_path, monkeypatch):
    """The gallery `g` has three people with two eyes each, and `late/` has the first again."""
    monkeypatch.chdir(tmp_path)
    rows = ["path,subject,eye,year"]
    for person, name in enumerate(("007", "=b", "c")):
        for side, eye in enumerate(("left", "right")):
            save_eye(tmp_path / f"{name}-{eye}.png", 2 * person + side)
            rows.append(f"{name}-{eye}.png,{name},{eye},{1970 + person}")
    (tmp_path / "people.csv").write_text("\n".join(rows))
    for side, eye in enumerate(("left", "right")):
        save_eye(tmp_path / f"late/alias/{eye}.png", side, visit=1)

    def run(line, status=0):
        result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
        assert result.exit_code == status, result.output
        lines = result.stdout.splitlines()
        return [json.loads(line) for line in lines] if "--json" in line else result.output

    assert run("register g people.csv --measure year --noise 1") == "3 enrolled\n"
    return run


def test_the_desks_commands_print_the_stated_fields(run):
    (duplicate,) = run("register g late --json")
    assert list(duplicate) == ["subject", "status", "reason", "problems", "candidates", "case"]
    assert (duplicate["status"], duplicate["case"]) == ("duplicate", 1)
    assert "alias: duplicate of 007 (score " in run("register g late")
    twice = run("register g c-left.png c-left.png.missing --subject d", status=1)
    assert "d: error: c-left.png.missing" in twice
    (claim,) = run("authenticate g 007 late/alias/left.png late/alias/right.png --json")
    assert list(claim) == ["subject", "status", "reason", "score", "threshold", "eyes"]
    assert claim["status"] == "match" and [eye["eye"] for eye in claim["eyes"]] == ["left", "right"]
    assert "no match" in run("authenticate g c late/alias/left.png")
    assert run("authenticate g 7 c-left.png --json", status=1)[0]["status"] == "unknown_subject"
    (case,) = run("cases g --json")
    assert list(case)[:4] == ["case", "subjects", "score", "opened"]
    assert "one decision" in run("resolve g 1", status=2)
    assert "refused" in run("resolve g 1 --refuse --note fraud")
    assert "was settled by" in run("resolve g 1 --distinct", status=1)
    assert run("cases g") == "There are no open cases.\n" and "fraud" in run("cases g --settled")


def test_records_are_listed_shown_corrected_and_forgotten(run):
    assert run("list g --json")[0] == {"subject": "007", "templates": 2}
    assert "go on with --start=c" in run("list g --limit 2")
    assert "no such subject" in run("show g 7", status=1)
    run("correct g 007 --label 1=R --label 2=left")
    run("correct g 007 --set year=1907")
    run("correct g 007 --replace 1 late/alias/left.png")
    assert run("delete g 007 --capture 2 --json") == [{"subject": "007", "deleted": 1}]
    (record,) = run("show g 007 --json")
    (capture,) = record["captures"]
    assert (capture["capture"], capture["eye"]) == (3, "right")
    assert capture["source"] == "late/alias/left.png" and record["measurements"] == {"year": 1907}
    for wrong in ("", "--label 1", "--label 3=up", "--set year=old", "--set year=1 --label 3=L"):
        run(f"correct g 007 {wrong}", status=2)
    assert [entry["action"] for entry in run("audit g --subject 007 --json")] == [
        "register", "relabel", "remeasure", "replacecapture", "deletecapture", "show"
    ]  # fmt: skip
    assert run("delete g 007 --forget --json")[0]["audit_entries"] == 6
    assert "007" not in str([entry["subjects"] for entry in run("audit g --json")])
    run("delete g 007 --forget", status=1)
    assert "1 rejected, 2 already enrolled" in run("register g people.csv", status=1)


def test_copy_takes_some_subjects_to_a_new_gallery_or_adds_them(run, tmp_path):
    (tmp_path / "some.txt").write_text("007\n")
    assert run("copy g h --subjects some.txt") == "1 copied\n"
    assert "--append" in run("copy g h --subjects some.txt", status=1)
    (tmp_path / "some.txt").write_text("007\nc\n7\n")
    assert "1 already there, 1 copied, 1 error" in run("copy g h --subjects some.txt --append", 1)
    assert run("show h c --json") == run("show g c --json")
    assert run("status h --json")[0]["noise"] == [1]


@pytest.mark.parametrize(
    "text",
    [
        "007\nDoe, J\n\n007",
        '\ufeffSubject\r\n007\r\n"Doe, J"\r\n',
        "Moving;\n\nn;subject\n1; 007\n2;Doe, J\n;\n",
    ],
)
def test_a_list_of_subjects_is_lines_or_a_table(tmp_path, text):
    (path := tmp_path / "list").write_bytes(text.encode())
    assert read_subjects(path) == ["007", "Doe, J"]


def test_a_name_is_not_cut_short_at_a_comma(tmp_path):
    (path := tmp_path / "list").write_text("subject\nDoe, J\n")
    with pytest.raises(UnreadableInput, match=r"row 2.*in quotes"):
        read_subjects(path)
