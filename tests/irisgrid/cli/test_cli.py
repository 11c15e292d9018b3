import json
import subprocess
import sys

import pytest
from click.testing import CliRunner
from PIL import Image

from irisgrid.cli import main
from tests.support import IRISGRID, save_eye


@pytest.fixture(autouse=True)
def people(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for n in range(3):
        save_eye(tmp_path / f"people/00{n}/L/first.png", n)
    save_eye(tmp_path / "again.png", 1, visit=1)
    save_eye(tmp_path / "stranger.png", 7)
    Image.new("L", (320, 280), 90).save("blank.png")


def run(line, status=0):
    result = CliRunner().invoke(main, line, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def lines(line, status=0):
    return [json.loads(text) for text in run(f"{line} --json", status).stdout.splitlines()]


def test_identify_prints_the_documented_fields_in_input_order():
    run("enroll gallery people")
    results = lines("identify gallery stranger.png again.png blank.png missing.png", status=1)
    assert [(r["probe"], r["status"], bool(r["reason"])) for r in results] == [
        ("stranger.png", "no_match", False),
        ("again.png", "match", False),
        ("blank.png", "rejected", True),
        ("missing.png", "error", True),
    ]
    assert list(results[1]) == [
        "probe",
        "status",
        "reason",
        "candidates",
        "oracle_calls",
        "scanned",
        "problems",
        "threshold",
        "camera",
    ]
    (match,) = results[1]["candidates"]
    assert list(match) == ["subject", "eye", "score", "rotation_deg", "orientation"]
    assert (match["subject"], match["eye"]) == ("001", "left")
    assert lines("identify gallery again.png --exclude 001")[0]["status"] == "no_match"
    assert lines("identify gallery stranger.png --shortlist 2")[0]["oracle_calls"] == 2
    paper = lines("identify gallery again.png --all --oracle paper --threshold 6.5")
    assert [match["subject"] for match in paper[0]["candidates"]] == ["001"]


def test_one_bad_file_is_reported_and_the_rest_are_enrolled(tmp_path):
    (tmp_path / "people/000/broken.png").write_bytes(b"not a picture")
    result = run("enroll gallery people", status=1)
    assert "broken.png: error: not a PNG" in result.stderr and "3 enrolled" in result.stdout
    assert "3 already enrolled" in run("enroll gallery people", status=1).stdout
    nothing_else = {"reason": None, "other_names": [], "applicants": [], "may_remain": []}
    assert lines("delete gallery 000") == [
        {"subject": "000", "deleted": 1, "found": True, **nothing_else}
    ]
    assert lines("status gallery")[0].items() >= {"subjects": 2, "templates": 2}.items()


@pytest.mark.slow
def test_enrolment_killed_midway_is_finished_by_running_it_again(tmp_path):
    rows = "".join(f"people/00{n % 3}/L/first.png,s{n}\n" for n in range(400))
    (tmp_path / "many.csv").write_text("path,subject\n" + rows)
    command = [IRISGRID, "enroll", "gallery", "many.csv", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        acknowledged = json.loads(process.stdout.readline())
        process.kill()
    statuses = {line["subject"]: line["status"] for line in lines("enroll gallery many.csv")}
    assert (
        statuses[acknowledged["subject"]] == "already_enrolled" and statuses["s399"] == "enrolled"
    )
    assert lines("status gallery")[0]["templates"] == 400


@pytest.mark.slow
def test_the_gallery_remembers_its_measurements(tmp_path):
    rows = "".join(f"people/00{n % 3}/L/first.png,s{n},{n},x\n" for n in range(300))
    (tmp_path / "many.csv").write_text("path,subject,Year,note\n" + rows)
    (tmp_path / "probe.csv").write_text("path,year\nagain.png,151\n")
    run("enroll gallery many.csv --measure year --noise 0.5")
    assert lines("status gallery")[0].items() >= {"measures": ["year"], "noise": [0.5]}.items()
    assert lines("identify gallery probe.csv")[0]["candidates"][0]["subject"] == "s151"


def test_names_stay_text_in_tables():
    run(["enroll", "gallery", "again.png", "--subject", "[red]x'); DROP TABLE records;--\x9b"])
    assert r"[red]x'); DROP TABLE records;--\x9b" in run("identify gallery again.png").stdout


@pytest.mark.parametrize(
    "line, status, cause",
    [
        ("identify nowhere again.png", 1, "no gallery"),
        ("status ftp://gallery", 1, "a gallery is a directory"),
        ("enroll again.png people", 1, "File exists"),
        ("enroll new people --noise fast", 2, "not a valid float"),
        ("identify gallery again.png --fpir 2", 2, "between 0 and 1"),
        ("identify gallery again.png --shortlist few", 2, "shortlist"),
        ("identify gallery again.png --oracle paper", 2, "threshold"),
        ("identify gallery again.png --measure shoe", 2, "shoe"),
        ("verify again.png again.png --block 8", 2, "needs --oracle paper"),
        ("verify again.png blank.png", 1, "blank.png: rejected"),
    ],
)
def test_mistakes_get_their_cause_and_exit_status(line, status, cause, tmp_path):
    run("enroll gallery people")
    assert cause in run(line, status).stderr
    assert not (tmp_path / "nowhere").exists() and not (tmp_path / "new").exists()


def test_verify_and_inspect_report_and_draw():
    assert lines("verify people/001/L/first.png again.png --plot a.png")[0]["status"] == "match"
    assert run("verify stranger.png again.png").stdout.startswith("no match: score")
    (facts,) = lines("inspect again.png --plot b.png")
    assert facts["quality"]["iris_radius"] == facts["limbus"]["radius"] > facts["pupil"]["radius"]
    for name in ("a.png", "b.png"):
        with Image.open(name) as picture:
            assert picture.entropy() > 2


@pytest.mark.parametrize("command", main.commands)
def test_help_shows_an_example(command):
    assert f"Example:\n    irisgrid {command}" in run(f"{command} --help").stdout


def test_help_loads_no_engine():
    script = "import sys, irisgrid.cli; print({'numpy', 'numba', 'sqlalchemy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_an_unknown_subject_is_said_to_be_so():
    run("enroll gallery people")
    (result,) = lines("identify gallery again.png --among 1", status=1)
    assert (result["status"], result["reason"]) == ("error", "there is no such subject: '1'")
    assert "no such subject: '2'" in run("delete gallery 2 000", status=1).stderr
    assert lines("status gallery")[0]["subjects"] == 2


def test_a_strangers_eye_joins_no_subject_unless_forced():
    run("enroll gallery people")
    run("enroll gallery stranger.png --subject 000")
    (result,) = lines("enroll gallery people/002/L/first.png --subject 000", status=1)
    assert result["status"] == "error" and "force" in result["reason"]
    run("enroll gallery people/002/L/first.png --subject 000 --force")


def test_a_text_column_named_as_a_measurement_is_not_remembered(tmp_path):
    rows = [f"people/00{n}/L/first.png,s{n},{note},{n}" for n, note in enumerate(("x", "7", "y"))]
    (tmp_path / "list.csv").write_text("\n".join(["path,subject,note,year", *rows]))
    run("enroll gallery stranger.png")
    assert (
        "note is 'x'" in CliRunner().invoke(main, "enroll gallery list.csv --measure note").stderr
    )
    run("enroll gallery blank.png --measure shoe", status=1)
    assert "3 enrolled" in run("enroll gallery list.csv --measure year").stdout
    assert "keeps year, height" in run("measure gallery height").stdout
    assert "keeps height." in run("measure gallery year --drop").stdout
