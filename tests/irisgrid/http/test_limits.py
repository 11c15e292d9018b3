"""The service gives its limits and a missing right as data, and the console goes by that."""

# ruff: noqa: F811

from playwright.sync_api import expect

from tests.irisgrid.http.test_page import (  # noqa: F401
    browser,
    choose,
    gallery,
    go,
    open_a_case,
    page,
    sign_in,
)
from tests.support import problem


def test_a_refusal_names_the_missing_right_in_a_field(service):
    refusal = service.client(service.token_with("list")).get("/v1/cases")
    assert problem(refusal) == (403, "forbidden") and refusal.json()["right"] == "cases"


def test_any_token_is_told_the_limits_that_are_enforced(service):
    limits = service.client(service.token_with("")).get("/v1/limits").raise_for_status().json()

    def is_too_long(excess):
        files = [("image", ("a.png", b"?"))] * (limits["images"] + excess)
        note = {"distinct": True, "note": "n" * (limits["note_length"] + excess)}
        answers = (
            service.admin.post("/v1/identify", files=files),
            service.admin.post("/v1/cases/999999", data=note),
        )
        return ["at most" in answer.text for answer in answers]

    assert is_too_long(0) == [False, False] and is_too_long(1) == [True, True]
    large = service.admin.post("/v1/identify", content=bytes(limits["body_bytes"] + 1))
    assert large.status_code == 413 and f"{limits['body_bytes']:,} bytes" in large.text


def test_the_console_names_the_missing_right_however_the_refusal_is_worded(page, service):
    refusal = {"code": "forbidden", "detail": "it isn't allowed", "right": "cases"}
    page.route("**/v1/cases*", lambda route: route.fulfill(status=403, json=refusal))
    sign_in(page, service.token)
    expect(page.get_by_role("alert")).to_contain_text("one with the right “cases”")


def test_the_console_keeps_to_the_limits_that_it_is_given(page, service, gallery):
    limits = {"images": 2, "note_length": 7, "measured_score": 10**6}
    page.route("**/v1/limits*", lambda route: route.fulfill(json=limits))
    case = open_a_case(gallery, "limited", "limited again", 940)
    try:
        sign_in(page, service.token)
        expect(page.locator("main h1")).to_have_text("Open cases")
        go(page, f"case?number={case}")
        expect(page.locator("textarea")).to_have_attribute("maxlength", "7")
        expect(page.locator("main")).to_contain_text(" comparisons.")
        go(page, "search")
        choose(page, a=b"?", b=b"?", c=b"?")
        expect(page.get_by_role("alert")).to_contain_text("Choose from 1 to 2 files")
    finally:
        gallery.resolve(case, refuse=True)
        gallery.delete("limited")
