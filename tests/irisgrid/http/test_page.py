"""The review page in headless Chromium. IRISGRID_SCREENSHOT names a file for the docs' picture."""

import csv
import os
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.records import encoded, upload
from tests.support import eye, need

NAMES = ['<img src=x onerror="document.title=1">', "=1+1", "007"]


@pytest.fixture(scope="module")
def browser():
    need("chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[only_loopback]
        )


@pytest.fixture
def page(browser, service):
    page, asked, faults = browser.new_page(viewport={"width": 1050, "height": 700}), [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("pageerror", lambda error: faults.append(error))
    page.goto(service.url)
    page.get_by_label("Token").fill(service.token)
    page.get_by_text("Sign in").click()
    yield page
    page.close()
    assert not faults and all(url.removeprefix("blob:").startswith(service.url) for url in asked)


def choose(page, pixels):
    file = {"name": "visitor.png", "mimeType": "image/png", "buffer": encoded(pixels)}
    page.locator("#file").set_input_files(file)


def test_an_image_shows_its_segmentation_candidates_and_strips(page, service):
    for visit, name in enumerate(("applicant-1041", "applicant-2977")):
        service.admin.post(
            "/v1/subjects", data={"subject": name, "eye": "left"}, files=[upload(41, visit)]
        )
    choose(page, eye(41, 2))
    expect(page.locator("#candidates tr")).to_have_count(2)
    expect(page.locator("#candidates")).to_contain_text("by chance")
    expect(page.locator("#eyes")).to_contain_text("usable iris area")
    for picture in ("#eyes img", "#match img"):
        expect(page.locator(picture)).to_be_visible()
        assert (
            page.locator(picture).evaluate("image => image.decode().then(() => image.naturalWidth)")
            > 200
        )
    expect(page.locator("#shards")).to_contain_text("127.0.0.1")
    if path := os.environ.get("IRISGRID_SCREENSHOT"):
        page.screenshot(path=path, full_page=True)


def test_a_dropped_stranger_is_no_match_and_a_blank_is_not_searched(page):
    script = """bytes => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([new Uint8Array(bytes)], "dropped.png"));
        return transfer;
    }"""
    expect(page.locator("#drop")).to_be_visible()
    transfer = page.evaluate_handle(script, list(encoded(eye(42))))
    page.locator("#drop").dispatch_event("drop", {"dataTransfer": transfer})
    expect(page.locator("#verdict")).to_have_text("No match.")
    choose(page, np.zeros((200, 200), np.uint8))
    expect(page.locator("#verdict")).to_have_text("Not searched.")
    expect(page.locator("#eyes")).to_contain_text("rejected")


def test_two_subjects_are_compared_side_by_side(page):
    for other, shown, words in (
        ("p1", "#side-by-side", "by chance"),
        ("nobody", "#problem", "not enrolled"),
    ):
        page.get_by_label("Subject", exact=True).fill("p0")
        page.get_by_label("Other subject").fill(other)
        page.get_by_role("button", name="Compare").click()
        expect(page.locator(shown)).to_contain_text(words)
    expect(page.locator("#side-by-side")).to_be_hidden()


def test_names_stay_text_in_the_page_and_the_export(page, service):
    for name in NAMES:
        service.admin.post("/v1/subjects", data={"subject": name}, files=[upload(43)])
    choose(page, eye(43, 1))
    expect(page.locator("#candidates bdi")).to_have_text(sorted(NAMES))
    assert page.locator("#candidates img").count() == 0 and page.title() == "irisgrid review"
    with page.expect_download() as download:
        page.get_by_text("Export as CSV").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        assert [row["subject"] for row in csv.DictReader(file)] == [f"'{n}" for n in sorted(NAMES)]


def test_a_wrong_token_opens_nothing(browser, service):
    page = browser.new_page()
    page.goto(service.url)
    page.get_by_label("Token").fill("wrong")
    page.get_by_text("Sign in").click()
    expect(page.locator("#problem")).to_contain_text("valid token")
    expect(page.locator("main")).to_be_hidden()
