import csv
import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import irisgrid
from irisgrid.cli import main
from irisgrid.evaluation.pairs import score_pairs
from irisgrid.evaluation.rates import Tradeoff
from irisgrid.evaluation.summary import summarize
from tests.support import quick_template, save_eye


def test_rates_by_hand():
    tradeoff = Tradeoff.of(np.array([-1, 7.5, 9, 30.0]), np.arange(10.0))
    assert tradeoff.misses_at(0.1) == tradeoff.misses(8) == 0.5
    assert tradeoff.misses_at(0.2) == 0.25
    assert tradeoff.misses_at(0.05) is None
    assert tradeoff.false_accepts(8) == pytest.approx(0.2)
    assert tradeoff.equal_error_rate() == 0.25


def test_no_false_match_among_a_few_pairs_is_not_shown_as_a_rate():
    samples = [irisgrid.Sample(quick_template(n, v), str(n)) for n in range(3) for v in range(2)]
    assert dict(summarize(score_pairs(samples)).rows())["FMR at score 50"] == "none of 12 pairs"


def test_evaluate_counts_rejections_finds_wrong_labels_and_writes_a_safe_report(tmp_path):
    people, report = tmp_path / "people", tmp_path / "report"
    for n, name in enumerate(["a", "b", "c", "d", "e", "=1+1<script>"]):
        for visit in range(3):
            save_eye(people / name / f"{visit}.png", n, visit)
    Image.new("L", (320, 280)).save(people / "a/blank.png")
    save_eye(people / "b/misfiled.png", 2, visit=5)

    result = CliRunner().invoke(main, ["evaluate", str(people), "--report", str(report), "--json"])
    figures = json.loads(result.stdout)
    assert result.exit_code == 1 and list(figures["rejected"]) == [str(people / "a/blank.png")]
    assert (figures["images"], figures["eyes"], figures["mated_pairs"]) == (20, 6, 24)
    assert figures["unrelated_pairs"] == 19 * 18 // 2 - 21
    assert figures["fnmr_at_score"]["60"] == 6 / 24
    assert figures["rank_1"] == figures["identified"] == 12 / 14
    assert figures["misidentified"] == 1 / 14
    suspects = figures["suspected_label_errors"]
    assert [suspect["kind"] for suspect in suspects] == ["one_eye_two_labels", "unlike_its_mates"]
    assert all(str(people / "b/misfiled.png") in suspect["images"] for suspect in suspects)

    page = (report / "index.html").read_text()
    assert "<script>" not in page and "&lt;script&gt;" in page
    assert page.count("<img") == page.count('src="data:image/png') > 5
    assert "of 150 pairs)" in page and "0.0e+00" not in page
    for words in ("Made on 20", "<th>Measure</th>", "False non-match rate", 'name="viewport"'):
        assert words in page
    images = list(csv.DictReader((report / "images.csv").read_text().splitlines()))
    scores = list(csv.DictReader((report / "scores.csv").read_text().splitlines()))
    assert images[0]["subject"] == "'=1+1<script>"
    assert len(scores) == figures["mated_pairs"] + figures["unrelated_pairs"]
    assert {path.stat().st_mode & 0o777 for path in report.iterdir()} == {0o600}
