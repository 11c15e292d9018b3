"""`irisgrid mosip` between a real broker and a real cluster."""

import signal
import threading

import numpy as np
import pytest
from click.testing import CliRunner

from irisgrid.cli import main
from tests.irisgrid.mosip import toolkit
from tests.irisgrid.mosip.stand_in import (
    SECRET,
    Share,
    candidates,
    encrypt,
    errors,
    identify,
    message,
    outcome,
)
from tests.records import cbeff
from tests.support import eye, free_port, shared


def person(number, visit=0):
    return cbeff([("left", eye(2 * number, visit)), ("right", eye(2 * number + 1, visit))])


def test_the_toolkits_active_cases_get_their_expected_replies(platform):
    cases = toolkit.active_cases(shared("mosip-toolkit"))
    assert len(cases) == 29
    for case in cases:
        toolkit.replay(platform, shared("mosip-toolkit"), case)


def test_identify_follows_its_flags_and_gallery_and_never_returns_the_probe(platform):
    before = int(platform.ask(message("referenceCount"))["count"])
    for visit, name in enumerate("abc"):
        platform.send(platform.insert(name, person(0, visit)))
    platform.send(platform.insert("one eye", cbeff([("left", eye(0, 1)), ("right", None)])))
    platform.send(platform.insert("other", person(1)))
    assert int(platform.ask(message("referenceCount"))["count"]) == before + 5
    found = platform.ask(identify("a"))
    assert sorted(candidates(found)) == ["b", "c", "one eye"] and candidates(found)[2] == "one eye"
    assert candidates(platform.ask(identify("a", maxResults="1"))) == candidates(found)[:1]
    assert candidates(platform.ask(identify("a", ["a", "c", "other"], targetFPIR="30"))) == ["c"]
    assert len(candidates(platform.ask(identify("a", targetFPIR="0.1")))) >= 3
    by_url = message("identify", referenceUrl=platform.share.put(person(1, 1)))
    assert candidates(platform.ask(by_url)) == ["other"]
    assert [outcome(platform.ask(message("delete", referenceId="b"))) for _ in "12"] == [
        "success",
        "12",
    ]
    assert "b" not in candidates(platform.ask(identify("a")))
    assert outcome(platform.ask(identify("b"))) == "12"


@pytest.mark.parametrize("as_bytes", [False, True])
def test_a_reply_is_text_or_bytes_as_its_request_was(platform, as_bytes):
    asked = platform.send(message("ping"), as_bytes)
    assert outcome(platform.reply(asked)) == "success" and platform.replies[asked][0][1] == as_bytes


def test_bad_requests_and_bad_data_get_their_reasons(platform):
    assert outcome(platform.reply(platform.send("{not JSON"))) == "4"
    assert (
        outcome(platform.ask({k: v for k, v in message("ping").items() if k != "requestId"})) == "6"
    )
    assert outcome(platform.ask(identify("a", maxResults="many"))) == "4"
    blank = cbeff([("left", np.zeros((240, 320), np.uint8))])
    assert outcome(platform.ask(platform.insert("blank", blank))) == "18"
    assert outcome(platform.ask(platform.insert("cut", person(1)[:-99]))) == "16"


def test_data_that_the_share_does_not_find_has_expired(platform):
    url = platform.share.put(errors("DAT-SER-008"))
    assert outcome(platform.ask(message("insert", referenceId="x", referenceURL=url))) == "17"


def test_a_candidate_says_which_way_round_it_matched(platform):
    platform.send(platform.insert("upright", cbeff([("left", eye(60))])))
    platform.send(platform.insert("mirrored", cbeff([("left", eye(60, 1)[:, ::-1])])))
    reply = platform.ask(identify("mirrored"))
    (candidate,) = reply["candidateList"]["candidates"]
    assert candidate["analytics"]["orientation"] == "mirrored"
    toolkit.validate(shared("mosip-toolkit"), reply, "IdentifyResponseSchema")


def test_a_person_with_no_usable_iris_goes_on_once_passed(platform, cluster):
    data = cbeff([("left", np.full((240, 320), 9, np.uint8))])
    assert outcome(platform.ask(platform.insert("held", data))) == "18"
    assert "held" in CliRunner().invoke(main, ["unchecked", cluster[1]]).output
    assert CliRunner().invoke(main, ["unchecked", cluster[1], "--pass", "held"]).exit_code == 0
    assert outcome(platform.ask(platform.insert("tried again", data))) == "success"
    reply = platform.ask(identify("tried again"))
    assert candidates(reply) == [] and reply["analytics"]["irisChecked"] == "false"
    toolkit.validate(shared("mosip-toolkit"), reply, "IdentifyResponseSchema")


def test_a_bad_login_stops_the_adapter_at_once(platform, cluster):
    command = ["mosip", cluster[1], "--broker", f"stomp://127.0.0.1:{platform.port}"]
    command += ["--client-id", "tester", "--data-share", platform.share.origin]
    for options, words in (
        (["--login", platform.share.origin, "--app-id", "abis"], "KER-ATH-026"),
        (["--login", f"http://127.0.0.1:{free_port()}"], "refused"),
    ):
        result = CliRunner().invoke(main, command + options, env={"IRISGRID_MOSIP_SECRET": SECRET})
        assert result.exit_code == 1 and "cannot log in" in result.output
        assert words in result.output and SECRET not in result.output


def test_only_the_configured_data_share_is_fetched_from(platform):
    with Share() as other:
        url = other.put(person(2))
        for place in (
            url,
            platform.share.put(url),
            url.replace("//", f"{platform.share.origin[5:]}@"),
        ):
            assert (
                outcome(platform.ask(message("insert", referenceId="x", referenceURL=place))) == "7"
            )
        other.shutdown()
    assert other.fetched == []


def test_an_expired_token_is_renewed_once_and_no_secret_is_logged(platform):
    platform.ask(platform.insert("token 0", person(3)))
    logins, platform.share.token = platform.share.logins, "expired"
    asked = [platform.send(platform.insert(f"token {n}", person(3))) for n in range(1, 6)]
    assert {outcome(platform.reply(one)) for one in asked} == {"success"}
    assert platform.share.logins == logins + 1
    assert not any(text in platform.adapter.log.read_text() for text in (SECRET, "datashare/get"))


def test_an_identify_waits_for_a_slow_insert_and_other_inserts_do_not(platform):
    release = threading.Event()
    url = platform.share.put(lambda: release.wait(25) and encrypt(person(4), platform.key))
    slow = platform.send(message("insert", referenceId="slow", referenceURL=url))
    assert outcome(platform.ask(platform.insert("quick", person(4, 1)))) == "success"
    search = platform.send(identify("quick"))
    assert int(platform.ask(message("pendingJobs"))["jobscount"]) >= 2
    assert not platform.replies[slow] and not platform.replies[search]
    release.set()
    assert candidates(platform.reply(search)) == ["slow"]


def test_a_redelivery_gets_the_same_reply_and_brings_no_one_back(platform):
    insert, delete = platform.insert("again", person(5)), message("delete", referenceId="again")
    assert outcome(platform.ask(insert)) == "success"
    platform.share.files[insert["referenceURL"].removeprefix(platform.share.origin)] = errors(
        "DAT-SER-006"
    )
    assert {outcome(platform.ask(request)) for request in (insert, delete, delete, insert)} == {
        "success"
    }
    assert outcome(platform.ask(identify("again"))) == "12"


def test_killing_the_adapter_and_the_broker_loses_no_request(platform):
    gates = [threading.Event(), threading.Event()]
    inserts, searches = [], []
    for n in range(10, 22):
        for visit in (0, 1):
            data = encrypt(person(n, visit), platform.key)
            url = platform.share.put(lambda d=data, n=n: (n < 14 or gates[n >= 18].wait(25)) and d)
            inserts.append(
                platform.send(message("insert", referenceId=f"{n}-{visit}", referenceURL=url))
            )
        searches.append(platform.send(identify(f"{n}-1")))
    for service, gate, reached in ((platform.adapter, gates[0], 3), (platform.broker, gates[1], 7)):
        platform.reply(searches[reached])
        assert not platform.replies[searches[-1]]
        service.kill()
        gate.set()
    assert [candidates(platform.reply(one)) for one in searches] == [
        [f"{n}-0"] for n in range(10, 22)
    ]
    assert {outcome(reply) for one in inserts for reply, _ in platform.replies[one]} == {"success"}
    assert all(platform.replies[one] for one in inserts)
    assert platform.adapter.starts == platform.broker.starts == 2


def test_a_cluster_that_does_not_answer_gives_a_failure_and_no_empty_list(platform, cluster):
    platform.ask(platform.insert("waiting", person(6)))
    cluster[0].send_signal(signal.SIGSTOP)
    try:
        reply = platform.ask(identify("waiting"))
    finally:
        cluster[0].send_signal(signal.SIGCONT)
    assert outcome(reply) == "1" and "candidateList" not in reply
