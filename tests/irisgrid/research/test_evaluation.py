import csv
import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import irisgrid
from irisgrid.cli import main
from irisgrid.research.evaluation.pairs import score_pairs
from irisgrid.research.evaluation.rates import Tradeoff
from irisgrid.research.evaluation.score_files import as_text
from irisgrid.research.evaluation.summary import summarize
from tests.support import quick_template, save_eye


def test_rates_by_hand():
    tradeoff = Tradeoff.of(np.array([-1, 7.5, 9, 30.0]), np.arange(10.0))
    assert tradeoff.misses_at(0.1) == tradeoff.misses(8) == 0.5
    assert tradeoff.misses_at(0.2) == 0.25
    assert tradeoff.misses_at(0.05) is None
    assert tradeoff.false_accepts(8) == pytest.approx(0.2)
    assert tradeoff.equal_error_rate() == 0.25


def test_the_det_curve_by_hand():
    tradeoff = Tradeoff.of(np.array([-np.inf, 7.5, 9, 30.0]), np.arange(10.0))
    false_rates, misses = tradeoff.curve()
    assert false_rates == pytest.approx([0, 0.1, 0.2, 1])
    assert misses.tolist() == [0.75, 0.5, 0.25, 0.25]


def test_no_false_match_among_a_few_pairs_is_not_shown_as_a_rate():
    samples = [irisgrid.Sample(quick_template(n, v), str(n)) for n in range(3) for v in range(2)]
    assert dict(summarize(score_pairs(samples)).rows())["FMR at score 50"] == "none of 12 pairs"


@pytest.mark.slow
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
    assert images[0]["subject"] == '="=1+1<script>"'
    assert len(scores) == figures["mated_pairs"] + figures["unrelated_pairs"]
    assert {path.stat().st_mode & 0o777 for path in report.iterdir()} == {0o600}


def noisy_samples():
    """Six eyes whose mated scores lie on both sides of the thresholds in use."""
    return [
        irisgrid.Sample(quick_template(n, visit, noise=1.2 + 0.2 * n), f"{n:03}")
        for n in range(6)
        for visit in range(3)
    ]


def test_the_miss_rate_is_the_share_of_mated_pairs_under_that_gallerys_threshold():
    samples = noisy_samples()
    found = irisgrid.evaluate(samples, gallery_size=1000, fpir=1e-3)
    scores = irisgrid.score_matrix(sample.image for sample in samples).astype(np.float32)
    np.fill_diagonal(scores, -1)
    assert np.array_equal(found.scores, scores)
    mated = np.array([scores[a, b] for a in range(18) for b in range(a - a % 3, a)])
    assert found.gallery_threshold == 60
    assert 0 < found.gallery_miss_rate == np.mean(mated < 60)
    assert found.gallery_miss_rate < found.miss_rate(10**8, 1e-4) == np.mean(mated < 120) < 1
    assert "Missed among 1,000 templates, at FPIR 0.001" in found._repr_html_()
    assert 'src="data:image/png' in found._repr_html_()


@pytest.mark.parametrize("classifier", ["std-x", "kurtosis-x"])
@pytest.mark.slow
def test_the_papers_oracle_is_evaluated_whichever_way_its_values_run(classifier, tmp_path):
    """Mates have a deviation near 3 and a kurtosis near 10, and strangers near 8 and 2."""
    oracle = irisgrid.PaperOracle(classifier=classifier)
    samples = [irisgrid.Sample(quick_template(n, v), n) for n in range(6) for v in range(2)]
    samples.append(irisgrid.Sample(np.zeros((99, 99), np.uint8), 0))
    found = irisgrid.evaluate(samples, oracle=oracle, gallery_size=1, fpir=0.1, threshold=5)
    assert list(found.rejected) == ["sample 12"] and found.fnmr_at_score == {}
    assert found.eer == found.gallery_miss_rate == 2 / 8
    assert found.rank_1 == found.identified == 6 / 7
    value = irisgrid.compare(samples[2].image, samples[5].image, oracle=oracle).score
    assert found.scores[5, 2] == np.float32(value)
    assert found.miss_rate(10**6) is None
    assert classifier in found.write_report(tmp_path / "report").read_text()


@pytest.mark.slow
def test_the_command_takes_the_oracle_and_the_gallery_size(tmp_path):
    for n in range(6):
        save_eye(tmp_path / str(n // 2) / f"{n}.png", n // 2, n % 2)

    def run(*options):
        return CliRunner().invoke(main, ["evaluate", str(tmp_path), *options])

    figures = json.loads(run("--gallery-size", "100", "--json").stdout)
    assert (figures["gallery_threshold"], figures["gallery_miss_rate"]) == (60, 0)
    table = run("--oracle", "paper", "--block", "8").stdout
    assert "std-x, block 8" in table and "Rank-1" in table and "Identified" not in table
    for mistake in (("--gallery-size", "0"), ("--fpir", "2"), ("--block", "8")):
        assert run(*mistake).exit_code == 2


def test_a_sample_needs_a_subject():
    with pytest.raises(irisgrid.InvalidRequest, match="item 0 must be"):
        irisgrid.evaluate([quick_template(0)])


@pytest.mark.parametrize(
    "text, written",
    [
        *((same, same) for same in ("ada", "Éva 2", "001/L/S1001L01.jpg", "/a/1", "marks/1.png")),
        *((text, f'="{text}"') for text in ("001", "1-2", "1e5", "TRUE", "mar1", "=a.png", "@a")),
        ('1"', '="1"""'),
        ("a;=1", '="a"&CHAR(59)&"=1"'),
    ],
)
def test_text_stays_text_in_a_spreadsheet_and_paths_stay_paths(text, written):
    assert as_text(text) == written
