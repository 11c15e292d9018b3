"""The manual's examples, run as they are written, in order."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import irisgrid
from tests.support import ROOT, free_port, need, served


def examples(folder, *pages):
    text = "".join((ROOT / folder / f"{page}.md").read_text() for page in pages)
    return tuple(re.findall(r"^```(sh|python)\n(.*?)^```", text, re.DOTALL | re.MULTILINE))


def run(folder, language, code):
    command = [sys.executable, "-c"] if language == "python" else ["sh", "-ec"]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path}
    return subprocess.check_output([*command, code], cwd=folder, env=environment, text=True)


#: Today's manual and each release's. Where their examples are the same, one run tests them all.
MANUALS = {
    (examples(folder, "getting-started", "python"), examples(folder, "http")): folder
    for folder in ("docs", "tests/fixtures/manual_0_1", "tests/fixtures/manual_0_2")
}
NOTEBOOKS = {examples(f, "research"): f for f in ("docs", "tests/fixtures/manual_0_2")}


@pytest.mark.slow
@pytest.mark.parametrize("in_process, over_http", MANUALS, ids=MANUALS.values())
def test_the_examples_work(tmp_path, in_process, over_http):
    need("curl")
    steps = [e for e in in_process if not re.search("pip|serve", e[1])]
    printed = "".join(run(tmp_path, *step) for step in steps)
    assert (
        re.search(r"an-alias +person-000", printed)
        and "match (Match(subject='person-000'" in printed
    )
    address = f"127.0.0.1:{free_port()}"
    with served(tmp_path / "gallery", "--http", address):
        steps = [(kind, code.replace("127.0.0.1:8080", address)) for kind, code in over_http]
        printed = "".join(run(tmp_path, *step) for step in steps)
    for expected in ('"enrolled"', '"subject":"person-000"', '"deleted":1', "search,enroll"):
        assert expected in printed


@pytest.mark.slow
@pytest.mark.parametrize("manual", ["docs", "tests/fixtures/manual_0_2"])
def test_a_registrys_day_goes_as_the_manual_says(tmp_path, manual):
    """A block of text holds lines that the commands before it print, but for scores and times."""

    def plain(text):
        return [re.sub(r"\d+\.\d|\d{4}-\S+", "#", line).split() for line in text.splitlines()]

    page = (ROOT / manual / "registry.md").read_text()
    steps = re.findall(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", page, re.DOTALL | re.M)
    assert len(steps) > 8
    for commands, shown in steps:
        printed = plain(run(tmp_path, "sh", commands))
        assert [line for line in plain(shown) if line not in printed] == [], printed


@pytest.mark.slow
@pytest.mark.parametrize("steps", NOTEBOOKS, ids=NOTEBOOKS.values())
def test_the_researchers_page_goes_from_a_folder_to_a_det_curve(tmp_path, steps):
    """Its Python blocks are the cells of one notebook."""
    for code in (code for language, code in steps if language == "sh" and "render" in code):
        run(tmp_path, "sh", code)
    cells = "\n".join(code for language, code in steps if language == "python")
    printed = run(tmp_path, "python", cells)

    images = sorted((tmp_path / "eyes/people").rglob("*.png"))
    masks, saved = (sorted((tmp_path / name).iterdir()) for name in ("masks", "templates"))
    assert len(images) == len(masks) == len(saved) > 10
    with Image.open(images[0]) as image, Image.open(masks[0]) as mask:
        assert mask.size == image.size and 0.1 < np.mean(mask) < 0.4
    assert irisgrid.Template.load(saved[0]) == irisgrid.extract(images[0])
    scores = np.load(tmp_path / "scores.npy")
    mated = np.array([[a.parent == b.parent for a in images] for b in images])
    assert scores[mated].min() > 100 > 60 > scores[~mated].max()
    with Image.open(tmp_path / "det.png") as curve:
        assert curve.entropy() > 1
    assert "EER 0.00%" in printed


def test_every_link_between_pages_leads_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), (page, name)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings], (
                page,
                anchor,
            )


def test_every_path_on_the_maintainers_page_exists():
    paths = re.findall(r"`(\w+/[\w/.]*)`", (ROOT / "docs/internals.md").read_text())
    assert len(paths) > 20
    assert [path for path in paths if not (ROOT / path).exists()] == []
