"""The manual's examples, run as they are written, in order."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support import ROOT, free_port, need, served


def examples(*pages):
    text = "".join((ROOT / "docs" / f"{page}.md").read_text() for page in pages)
    return re.findall(r"^```(sh|python)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def test_the_examples_work(tmp_path):
    need("curl")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(language, code):
        command = [sys.executable, "-c"] if language == "python" else ["sh", "-ec"]
        environment = os.environ | {"PATH": path}
        return subprocess.check_output([*command, code], cwd=tmp_path, env=environment, text=True)

    steps = [e for e in examples("getting-started", "python") if not re.search("pip|serve", e[1])]
    printed = "".join(run(*step) for step in steps)
    assert (
        re.search(r"an-alias +person-000", printed)
        and "match (Match(subject='person-000'" in printed
    )
    address = f"127.0.0.1:{free_port()}"
    with served(tmp_path / "gallery", "--http", address):
        steps = [(kind, code.replace("127.0.0.1:8080", address)) for kind, code in examples("http")]
        printed = "".join(run(*step) for step in steps)
    for expected in ('"enrolled"', '"subject":"person-000"', '"deleted":1', "search,enroll"):
        assert expected in printed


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
