"""The console in headless Chromium. IRISGRID_SCREENSHOTS names a folder to keep pictures in."""

import csv
import os
import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import irisgrid
from tests.records import encoded
from tests.support import eye, eyes_of, need, quick_template, register, template, turned

NAMES = [
    '<img src=x onerror="document.title=1">',
    "=1+1",
    "007",
    "1-2",
    "a;=1",
    'O"Neil, B',
    "May 5",
]
#: The console's own checks come every three seconds, and give up after ten.
WATCH, PATIENCE = 3_000, 10_000

#: What sticks out of the window, and the words of names and figures that are broken over lines.
MISFITS = """() => {
    const broken = [];
    for (const holder of document.querySelectorAll("main bdi, main .figure")) {
        const text = holder.firstChild;
        for (const word of text.data.matchAll(/[\\p{L}\\d.]+/gu)) {
            const range = new Range();
            range.setStart(text, word.index);
            range.setEnd(text, word.index + word[0].length);
            if (range.getClientRects().length > 1) broken.push(word[0]);
        }
    }
    return [document.documentElement.scrollWidth - innerWidth, broken];
}"""


@pytest.fixture(scope="module")
def browser():
    need("chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[only_loopback]
        )


@pytest.fixture(scope="module")
def gallery(service):
    with irisgrid.open(service.queue) as opened:
        yield opened.on_behalf_of("desk-4")


@pytest.fixture
def page(browser, service):
    page, asked, faults = browser.new_page(viewport={"width": 1280, "height": 800}), [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("pageerror", lambda error: faults.append(error))
    page.clock.install()
    page.goto(service.url)
    yield page
    page.close()
    assert not faults and all(url.removeprefix("blob:").startswith(service.url) for url in asked)


@pytest.fixture
def console(page, service):
    sign_in(page, service.token)
    expect(page.locator("main h1")).to_have_text("Open cases")
    return page


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")


def go(page, view):
    page.evaluate("view => { location.hash = view }", view)


def choose(page, **images):
    files = [
        {"name": f"{name}.png", "mimeType": "image/png", "buffer": image}
        for name, image in images.items()
    ]
    page.locator("#drop input").set_input_files(files)


def verdict(page):
    return page.locator(".verdict")


def open_a_case(gallery, name, alias, person):
    for visit, subject in enumerate((name, alias)):
        pair = (template(person, visit), template(person + 1, visit))
        result = gallery.register(subject, *pair, eyes=("left", "right"))
    return result.case


def test_a_reviewer_settles_a_case_by_keyboard_alone(page, service, gallery):
    register(gallery, "key/a", 20)
    register(gallery, "key/b", 22)
    case = register(gallery, "key/1", 20, visit=1).case
    following = register(gallery, "key/2", 22, visit=1).case
    go(page, f"cases?after={case - 1}")
    expect(page.get_by_label("Token")).to_be_focused()
    page.keyboard.type(service.token + "\n")
    expect(page.get_by_role("link", name=f"Case {case}")).to_be_visible()
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(verdict(page)).to_have_text(
        "The applicant key/1 seems to be enrolled already, as key/a. Both eyes match."
    )
    for key in ("Tab", "ArrowDown", "Tab"):
        page.keyboard.press(key)
    page.keyboard.type("Same passport")
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(verdict(page)).to_have_text("Settled: one person, kept as key/a.")
    assert (gallery.case(case).settled_by, gallery.case(case).note) == ("admin", "Same passport")
    page.keyboard.press("Enter")
    expect(page.locator("h1:visible")).to_have_text(f"Case {following}")
    page.get_by_label("enrol the applicant").check()
    gallery.resolve(following, refuse=True)
    page.get_by_role("button", name="Record the decision").click()
    expect(page.get_by_role("alert")).to_contain_text("Your decision was not recorded")
    expect(verdict(page)).to_contain_text("key/2 was refused")


def test_a_reviewer_leaves_a_capture_out_of_a_merge_and_then_undoes_the_merge(console, gallery):
    register(gallery, "whole", 23)
    mixed = eyes_of(23, 1)[0], eyes_of(24)[1]
    case = gallery.register("half", *mixed, eyes=("left", "right")).case
    go(console, f"case?number={case}")
    console.get_by_label("add to whole").check()
    console.get_by_role("button", name="Record the decision").click()
    expect(console.get_by_role("alert")).to_contain_text("capture 2 of 'half' does not show")
    console.get_by_label("Captures to leave out").fill("2")
    console.keyboard.press("Enter")
    expect(verdict(console)).to_have_text("Settled: one person, kept as whole.")
    assert len(gallery.templates("whole")) == 3

    console.get_by_text("Undo this decision").click()
    console.get_by_label("Why").fill("They are twins")
    console.get_by_role("button", name="Reopen the case").click()
    expect(verdict(console)).to_contain_text("The applicant half seems to be enrolled already")
    expect(console.locator("dl")).to_contain_text("Reopened becauseThey are twins")
    following = gallery.case(case).reopened_as
    go(console, f"case?number={case}")
    expect(verdict(console)).to_contain_text(f"That was undone, and case {following} asks again.")
    expect(console.get_by_role("link", name=f"See case {following}")).to_be_visible()
    assert console.get_by_text("Undo this decision").count() == 0


def test_a_case_that_changes_under_its_reviewer_leads_on_to_the_next(console, gallery):
    register(gallery, "maiden name", 25)
    case = register(gallery, "hopeful", 25, visit=1).case
    go(console, f"case?number={case}")
    expect(verdict(console)).to_contain_text("Both eyes match")
    console.get_by_label("enrol the applicant").check()
    gallery.rename("maiden name", "married name")
    console.get_by_role("button", name="Record the decision").click()
    expect(console.get_by_role("alert")).to_contain_text("This case changed while you had it open")
    expect(verdict(console)).to_contain_text("one of the people in this case has changed")
    console.get_by_role("link", name=f"See case {gallery.case(case).next_case}").click()
    expect(verdict(console)).to_contain_text("already, as married name")


def test_a_subjects_page_shows_standing_exception_and_other_names(page, service, gallery):
    gallery.register("patched", eyes_of(26)[0], eyes=["left"], exception="lost an eye")
    gallery.enroll("patched", eyes_of(27)[0], eye="left", force=True)
    gallery.rename("patched", "pirate")
    go(page, "subject?name=pirate")
    sign_in(page, service.token_with("show"))
    expect(page.locator("dl").first).to_have_text("Other namespatchedExceptionlost an eye")
    expect(page.locator(".tiles article")).to_contain_text(["Confirmed", "Forced"])
    # This token is shown no cases, so the page must not say that there are none.
    expect(page.locator("main h2")).to_have_text(["Captures"])


def test_compare_calls_two_people_different_only_if_the_same_eye_differs(console, gallery):
    gallery.enroll("lefty", eyes_of(28)[0], eye="left")
    gallery.enroll("righty", eyes_of(28)[1], eye="right")
    register(gallery, "two-eyed", 29)
    for other, words in (("righty", "these captures cannot tell"), ("two-eyed", "do not match")):
        go(console, f"compare?subject=lefty&other={other}")
        expect(verdict(console)).to_contain_text(words)


@pytest.mark.parametrize("width", [390, 768, 1280])
def test_every_view_fits_its_width(console, gallery, width):
    name, alias = "ID-198407120031", "ID-202701020417"
    case = open_a_case(gallery, name, alias, 70)
    console.set_viewport_size({"width": width, "height": 800})

    def search():
        choose(console, left=encoded(eye(70, 2)), right=encoded(eye(71, 2)))

    for view, address, last in (
        ("cases", f"cases?after={case - 1}", "td"),
        ("case", f"case?number={case}", ".rings img"),
        ("subjects", "subjects?start=ID", "td"),
        ("subject", f"subject?name={name}", ".tiles img"),
        ("health", "health", "td"),
        ("search", "search", ".rings img"),
    ):
        go(console, address)
        if view == "search":
            search()
        expect(console.locator(last).first).to_be_visible()
        expect(console.get_by_text(re.compile("ing…|eyes…"))).to_have_count(0)
        if view == "case":
            # Either the rings or the strips are enlarged.
            shown = console.locator(".quarters img" if width < 600 else ".rings img").first
            assert shown.bounding_box()["width"] >= 320
            words, choice = (console.locator(s).bounding_box() for s in (".verdict", ".decision"))
            assert words["y"] < 300 and (width < 1000 or choice["y"] < words["y"])
        if folder := os.environ.get("IRISGRID_SCREENSHOTS"):
            console.screenshot(path=Path(folder, f"{view}-{width}.png"), full_page=True)
        assert console.evaluate(MISFITS) == [0, []], view


def test_the_longest_name_fits_too(console, gallery):
    name = "W" * 256
    register(gallery, name, 21)
    case = register(gallery, name.lower(), 21, visit=1).case
    for address, last in ((f"cases?after={case - 1}", "td"), (f"case?number={case}", ".rings")):
        go(console, address)
        expect(console.locator(last).first).to_be_visible()
        for width in (390, 768, 1280):
            console.set_viewport_size({"width": width, "height": 800})
            assert console.evaluate(MISFITS)[0] == 0, (address, width)


def test_a_search_uses_every_file_and_gives_its_verdict_first(console, gallery):
    gallery.enroll("right only", template(73), eye="right")
    go(console, "search")
    blurred = cv2.GaussianBlur(eye(72, 1), (0, 0), 9)
    choose(console, left=encoded(blurred), right=encoded(eye(73, 1)), notes=b"not an image")
    expect(verdict(console)).to_have_text("Match: this is right only.")
    main = console.locator("main")
    expect(main).to_contain_text("For left.png, right.png, notes.png.")
    expect(console.locator(".rings figcaption").last).to_have_text("right onlyright eye")
    files = console.locator(".tiles article")
    expect(files.nth(0).locator("li").first).to_contain_text(re.compile(r"\w\. \w+ .*\."))
    expect(files.nth(1).locator("img")).to_be_visible()
    expect(files.nth(2)).to_contain_text("Choose an image or a clip of an eye")
    line = re.search(r"Score (\S+), where a match needs \d+.*extrapolated", main.inner_text())
    assert line[1] == console.locator("td .figure").inner_text()
    assert verdict(console).bounding_box()["y"] < files.first.bounding_box()["y"]

    choose(console, stranger=encoded(eye(74)))
    expect(verdict(console)).to_contain_text("No match")
    assert console.locator(".rings").count() == 0 and "right.png" not in main.inner_text()
    choose(console, blank=encoded(np.zeros((200, 200), np.uint8)))
    expect(verdict(console)).to_contain_text("Cannot tell")
    expect(files).to_contain_text("Too dark. Add light")


def test_files_are_dropped_and_a_folder_is_explained(console, tmp_path):
    (tmp_path / "p2.png").write_bytes(encoded(eye(2, 1)))
    go(console, "search")
    box, tools = console.locator("#drop").bounding_box(), console.context.new_cdp_session(console)
    for path, words in ((tmp_path, "is a folder"), (tmp_path / "p2.png", "this is p2.")):
        data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
        for step in ("dragEnter", "dragOver", "drop"):
            event = {"type": step, "x": box["x"] + 9, "y": box["y"] + 9, "data": data}
            tools.send("Input.dispatchDragEvent", event)
        expect(console.locator("main")).to_contain_text(words)


def test_an_eye_that_is_turned_is_found_at_any_angle_and_compares_as_the_same(console, gallery):
    sideways = turned(eye(75, 1), 90)
    gallery.enroll("upright", template(75))
    go(console, "search")
    choose(console, sideways=encoded(sideways))
    expect(verdict(console)).to_have_text("Match: this is upright.")
    gallery.enroll("sideways", sideways)
    console.get_by_role("link", name="Compare").click()
    for other, words in (
        ("sideways", "are the same person"),
        ("p1", "these captures cannot tell"),
        ("nobody", "is not enrolled. Check the name"),
    ):
        console.get_by_label("Subject", exact=True).fill("upright")
        console.get_by_label("Other subject").fill(other)
        console.keyboard.press("Enter")
        expect(console.locator("main")).to_contain_text(words)
        assert console.locator(".rings").count() == (other != "nobody")


def test_names_stay_text_in_the_page_and_the_export(console, gallery):
    for name in NAMES:
        gallery.enroll(name, template(43))
    go(console, "search")
    choose(console, visitor=encoded(eye(43, 1)))
    expect(console.locator("td bdi")).to_have_text(sorted(NAMES))
    assert console.locator("td img").count() == 0 and console.title() == "irisgrid console"
    with console.expect_download() as download:
        console.get_by_text("Export as CSV").click()
    if folder := os.environ.get("IRISGRID_SCREENSHOTS"):
        download.value.save_as(Path(folder, "candidates.csv"))
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        assert [row["subject"] for row in csv.DictReader(file)] == [
            '="007"',
            '="1-2"',
            '="<img src=x onerror=""document.title=1"">"',
            '="=1+1"',
            '="May 5"',
            'O"Neil, B',
            '="a"&CHAR(59)&"=1"',
        ]
    console.get_by_role("link", name=NAMES[0]).click()
    expect(console.locator("main h1")).to_have_text(NAMES[0])
    console.get_by_text("Who did what").click()
    expect(console.locator("td").nth(1)).to_have_text("desk-4")
    expect(console.locator("td").nth(2)).to_contain_text(f"enrol 1 image of {NAMES[0]}: 1 enrolled")


def test_lists_go_on_in_pages(console, gallery):
    names = [f"zz{n:02}" for n in range(53)]
    list(gallery.enroll_many(irisgrid.Sample(quick_template(900), name) for name in names))
    console.get_by_role("link", name="Subjects").click()
    console.get_by_label("Name").fill("zz")
    console.keyboard.press("Enter")
    expect(console.locator("td bdi")).to_have_text(names[:50])
    console.get_by_role("link", name="Next page").click()
    expect(console.locator("td bdi")).to_have_text(names[50:])


@pytest.mark.parametrize("how", ["signed out", "revoked", "idle"])
def test_no_iris_stays_on_the_page_after_the_session(page, service, how):
    sign_in(page, service.token_with("show", "review"))
    expect(page.locator("nav a")).to_have_text(["Compare", "Health"])
    go(page, "subject?name=p1")
    page.reload()
    expect(page.locator("main img")).to_be_visible()
    if how == "signed out":
        page.get_by_role("button", name="Sign out").click()
    elif how == "revoked":
        service.token_with("show", "review")
        page.clock.fast_forward(WATCH)
        expect(page.get_by_role("alert")).to_contain_text("no longer valid")
    else:
        page.clock.fast_forward("31:00")
    for _ in range(2):
        expect(page.get_by_label("Token")).to_have_value("")
        expect(page.get_by_label("Token")).to_be_visible()
        assert page.locator("main *").count() == 0 and page.evaluate("sessionStorage.length") == 0
        page.reload()


def test_a_wrong_token_or_a_missing_right_is_explained(page, service):
    for token, words in (("wrong", "copied all of it"), ("pässwörd €", "not a token")):
        sign_in(page, token)
        expect(page.get_by_role("alert")).to_contain_text(words)
    sign_in(page, service.token_with("search"))
    expect(page.locator("main h1")).to_have_text("Search")
    go(page, "cases")
    expect(page.get_by_role("alert")).to_contain_text(
        "administrator for one with the right “cases”"
    )


FAILURES = {
    "stopped": lambda route: route.abort("connectionrefused"),
    "a proxy's page": lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"),
    "frozen": lambda route: None,
}


@pytest.mark.parametrize("failure", FAILURES)
def test_an_outage_is_explained_and_the_search_goes_on_after_it(console, failure):
    go(console, "search")
    console.route("**/v1/**", FAILURES[failure])
    choose(console, visitor=encoded(eye(3, 1)))
    with console.expect_request("**/v1/token*"):
        console.clock.fast_forward(WATCH)
    console.clock.fast_forward(PATIENCE)
    for place in ("#outage", "main .problem"):
        expect(console.locator(place).first).to_contain_text("not answering. Check your connection")
    console.unroute_all(behavior="ignoreErrors")
    console.clock.fast_forward(WATCH + PATIENCE)
    expect(verdict(console)).to_have_text("Match: this is p3.")
    expect(console.get_by_role("alert")).to_have_count(0)
