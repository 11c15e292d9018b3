import json
import shlex
import subprocess

import pytest
from click.testing import CliRunner

from irisgrid.cli import main
from irisgrid.inputs.subject_lists import read_subjects
from tests.support import IRISGRID, save_eye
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
        result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == status, result.output
        lines = result.stdout.splitlines()
        return [json.loads(line) for line in lines] if "--json" in line else result.output

    assert run("register g people.csv --measure year --noise 1") == "3 enrolled\n"
    return run


def test_the_desks_commands_print_the_stated_fields(run):
    (duplicate,) = run("register g late --json")
    assert list(duplicate) == [
        "subject",
        "status",
        "reason",
        "problems",
        "candidates",
        "case",
        "camera",
        "spare",
    ]
    assert (duplicate["status"], duplicate["case"]) == ("duplicate", 1)
    assert "alias: duplicate of 007 (score " in run("register g late")
    twice = run("register g c-left.png c-left.png.missing --subject d", status=1)
    assert "d: error: c-left.png.missing" in twice
    (claim,) = run("authenticate g 007 late/alias/left.png late/alias/right.png --json")
    assert list(claim) == ["subject", "status", "reason", "score", "threshold", "eyes", "verdict"]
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
    (erasure,) = run("delete g 007 --capture 2 --json")
    assert (erasure["subject"], erasure["deleted"]) == ("007", 1)
    (record,) = run("show g 007 --json")
    (capture,) = record["captures"]
    assert (capture["capture"], capture["eye"]) == (3, "right")
    assert capture["source"] == "late/alias/left.png" and record["measurements"] == {"year": 1907}
    for wrong in ("", "--label 1", "--label 3=up", "--set year=old", "--set year=1 --label 3=L"):
        run(f"correct g 007 {wrong}", status=2)
    assert [entry["action"] for entry in run("audit g --subject 007 --json")] == [
        "register", "relabel", "remeasure", "replace capture", "delete capture", "show"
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


def sources(run, subject):
    return [capture["source"] for capture in run(f"show g {subject} --json")[0]["captures"]]


def test_the_policy_is_shown_and_changed_whole_or_not_at_all(run):
    assert "both_eyes         false" in run("policy g")
    settings = "--set both_eyes=on --set planned_people=2e6 --set keep_events_days=30"
    (changed,) = run(f"policy g {settings} --json")
    expected = {"both_eyes": True, "planned_people": 2 * 10**6, "keep_events_days": 30}
    assert changed.items() >= expected.items()
    for wrong, words in (
        ("both_eyes", "needs an equals sign"),
        ("both-eyes=on", "no 'both-eyes', but: planned_people"),
        ("self=1", "no 'self'"),
        ("both_eyes=maybe", "both_eyes must be true or false, and not 'maybe'"),
        ("planned_people=1,000", "planned_people must be a whole number, and not '1,000'"),
        ("keep_events_days=ever", "a whole number or none"),
        ("fmr=nan", "between 0 and 1"),
    ):
        assert words in run(f"policy g --set max_failures=3 --set {wrong}", status=2)
    assert run("policy g --json") == [changed]
    assert run("policy g --set keep_events_days=none --json")[0]["keep_events_days"] is None


def test_events_are_numbered_worded_and_read_from_a_cursor(run):
    run("authenticate g 007 late/alias/left.png")
    events = run("events g --json")
    assert [event["number"] for event in events] == [1, 2, 3, 4]
    assert run("events g --after 2 --json") == events[2:] and run("events g --after 4") == ""
    (line,) = run("events g --after 3").splitlines()
    assert line.startswith("4  ") and "Asked to authenticate 007: accepted (score" in line


@pytest.mark.slow
def test_events_are_followed_as_they_happen(run):
    command = [IRISGRID, "events", "g", "--after", "2", "--follow", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as follower:
        try:
            assert json.loads(follower.stdout.readline())["number"] == 3
            for line in ("show g c", "delete g c"):
                run(line)
                assert json.loads(follower.stdout.readline())["action"] == line.split()[0]
        finally:
            follower.kill()


def test_a_merge_leaves_a_capture_out_and_is_reopened(run, tmp_path):
    save_eye(tmp_path / "late/alias/right.png", 9)
    run("register g late")
    assert "is open" in run("reopen g 1", status=2)
    assert "capture 2 of 'alias'" in run("resolve g 1 --merge-into 007", status=2)
    assert "only 1, 2" in run("resolve g 1 --merge-into 007 --leave-out 3", status=2)
    assert "merged into 007" in run("resolve g 1 --merge-into 007 --leave-out 2")
    assert sources(run, "007") == ["007-left.png", "007-right.png", "late/alias/left.png"]
    assert "They are twins" in run("reopen g 1 --note 'They are twins'")
    assert sources(run, "007") == ["007-left.png", "007-right.png"]
    assert "reopened already, as case 2" in run("reopen g 1", status=1)
    assert "no case 7" in run("reopen g 7", status=1)
    run("correct g 007 --rename Bond")
    assert "see case 3" in run("resolve g 2 --distinct", status=1)
    settled = run("cases g --settled")
    assert "merged into 007, and reopened as case 2" in settled
    assert "superseded: see case 3" in settled
    run("resolve g 3 --refuse")
    assert "register again with --allow-erased" in run("reopen g 3", status=2)


def test_a_subject_is_renamed_and_a_misfiled_capture_is_moved(run):
    assert "Other names  007" in run("correct g 007 --rename Bond")
    assert "now called 'Bond'" in run("correct g 007 --rename James", status=1)
    run("enroll g late/alias/left.png --subject c --force")
    for wrong, status, words in (
        ("--rename Bond", 2, "someone else is enrolled"),
        ("--rename ''", 2, "1 to 256 characters"),
        ("--rename d --move 3 Bond", 2, "give one of"),
        ("--label 3=left --eye left", 2, "--eye goes with --replace"),
        ("--move 3 Bnod", 1, "no such subject: 'Bnod'"),
        ("--move 4 Bond", 2, "no capture 4, but only 1, 2, 3"),
        ("--move 1 Bond", 2, "capture 1 of 'c' does not"),
    ):
        assert words in run(f"correct g c {wrong}", status)
    run("correct g c --move 3 Bond")
    assert (len(sources(run, "c")), sources(run, "Bond")[2:]) == (2, ["late/alias/left.png"])


def test_an_exception_stands_in_for_one_eye_or_both(run, tmp_path):
    save_eye(tmp_path / "one.png", 9)
    run("policy g --set both_eyes=on")
    assert "both eyes" in run("register g one.png --subject d", status=1)
    assert run("register g one.png --subject d --exception 'a glass eye'") == "1 enrolled\n"
    for wrong, words in (
        ("--exception blind", "whom --subject names"),
        ("--subject e", "give a SOURCE, or"),
        ("--subject e --exception ''", "a reason is text"),
    ):
        assert words in run(f"register g {wrong}", status=2)
    for expected in ("1 enrolled\n", "1 already enrolled\n"):
        assert (
            run("register g --subject e --exception blind --measure height --noise 2") == expected
        )
    assert "Exception  blind" in run("show g e")
    assert run("status g --json")[0]["measures"] == ["year", "height"]
    assert "is enrolled under this name" in run("register g --subject c --exception x", status=1)


def test_delete_says_what_else_went_and_only_allow_erased_brings_a_name_back(run):
    run("correct g 007 --rename Bond")
    run("register g late")
    run("enroll g late/alias/left.png --subject twin")
    run("dedupe g")
    assert "That subject is now called 'Bond'" in run("delete g 007", status=1)
    assert run("delete g Bond").splitlines()[1:] == [
        "Bond     2",
        "Bond: the same person's other names are erased too: 007",
        "Bond: the captures that waited under these names are erased too: alias",
        "Bond: these subjects stay, and may be the same person: twin",
    ]
    for name in ("Bond", "007", "alias"):
        assert "--allow-erased" in run(f"enroll g 007-left.png --subject {name}", status=1)
    assert "1 enrolled" in run("enroll g 007-left.png --subject Bond --allow-erased")


def test_a_restore_brings_back_neither_the_erased_nor_a_revoked_token(run):
    run("token g kiosk --rights search")
    run("copy g backup")
    run("delete g c")
    assert "need the token's NAME" in run("token g --revoke", status=2)
    run("token g kiosk --revoke")
    run("correct g 007 --rename mistake")
    assert "one and the same" in run("restore g g", status=2)
    assert "no gallery at nowhere" in run("restore nowhere g", status=1)
    assert "no record of" in run("restore backup g --erasures people.csv", status=1)
    expected = {"templates": 4, "erased_again": 1, "revoked_again": 1}
    assert run("restore backup g --json") == [expected]
    assert [one["subject"] for one in run("list g --json")] == ["007", "=b"]
    assert "kiosk" not in run("token g")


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
