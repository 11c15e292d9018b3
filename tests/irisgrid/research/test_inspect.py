import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from irisgrid.cli import main
from tests.support import save_eye
from workers.synthetic import Capture, render_eye
from workers.template.problems import ADVICE


@pytest.fixture(autouse=True)
def captures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_eye(Path("captures/a-good.png"), 0)
    Image.fromarray(render_eye(0, Capture(iris_radius_px=45))).save("captures/b-small.png")
    Image.fromarray(render_eye(0, Capture(blur_px=9))).save("captures/c-blurred.png")
    Image.fromarray(np.full((200, 200), 128, np.uint8)).save("captures/d-blank.png")


def inspect(*arguments):
    return CliRunner().invoke(main, ["inspect", *arguments], catch_exceptions=False)


def test_a_folder_is_inspected_and_rejected_images_are_drawn_too():
    run = inspect("captures", "--json", "--plot", "stages.png")
    good, small, blurred, blank = map(json.loads, run.stdout.splitlines())
    assert run.exit_code == 1
    assert (good["status"], good["problems"], good["out_of_range"]) == ("usable", [], [])
    assert (small["status"], small["problems"], small["camera"]) == ("usable", [], ["too_small"])
    assert small["out_of_range"][0]["value"] == small["quality"]["iris_radius"]
    assert blurred["status"] == "rejected" and blurred["out_of_range"][0]["figure"] == "sharpness"
    assert (blank["status"], blank["problems"]) == ("rejected", ["no_iris"])
    for number in range(1, 5):
        with Image.open(f"stages-{number}.png") as picture:
            assert picture.entropy() > 1


def test_a_manifest_is_inspected_past_a_missing_file_with_advice():
    Path("list.csv").write_text("path\nmissing.png\ncaptures/b-small.png\n")
    run = inspect("list.csv")
    assert run.exit_code == 1 and "missing.png" in run.stderr
    assert "out of range" in run.stdout and ADVICE["too_small"] in run.stdout
