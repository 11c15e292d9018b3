import itertools
import random

import numpy as np
import pytest
from matplotlib.figure import Figure

import irisgrid
from irisgrid.inputs.pair_scores import PairScores
from tests.support import quick_template

NAMES = [f"{n:03}/L/{visit}.bmp" for n in range(6) for visit in range(3)]
SAMPLES = [
    irisgrid.Sample(quick_template(n // 3, n % 3), name[:3], name=f"/data/{name}")
    for n, name in enumerate(NAMES)
]


def distances(name=str):
    """Mates lie at 0.2, but for three at 0.6. Strangers lie at 0.5."""
    return [
        (name(NAMES[a]), name(NAMES[b]), "0.5" if a // 3 != b // 3 else "0.6" if b < 3 else "0.2")
        for a, b in itertools.combinations(range(18), 2)
    ]


def write(path, rows, header=("probe", "enrolled", "score"), delimiter=","):
    path.write_text("".join(delimiter.join(row) + "\n" for row in (header, *rows)))
    return path


@pytest.mark.parametrize(
    "name", [str, "/data/{}".format, lambda n: "C:\\work\\" + n.replace("/", "\\")[:-4] + ".png"]
)
def test_both_are_measured_on_the_same_pairs_however_the_images_are_named(tmp_path, name):
    found = irisgrid.evaluate(SAMPLES, other_scores=write(tmp_path / "x.csv", distances(name)))
    other = found.other_matcher
    assert (other.lower_is_better, other.mated_pairs, other.unrelated_pairs) == (True, 18, 135)
    assert (other.rates.fnmr_at_fmr["1e-2"], other.own_rates.fnmr_at_fmr["1e-2"]) == (3 / 18, 0)
    assert dict(found.rows())["  EER"] == "16.667%; irisgrid 0.000%"
    assert found.figures()["other_matcher"]["rates"]["eer"] == 3 / 18


def test_a_pair_that_is_left_out_counts_for_neither_and_a_failure_is_a_miss(tmp_path):
    rows = [
        (a, b, "" if "001" in a[:3] == b[:3] else score.replace(".", ","))
        for a, b, score in distances()
        if a[:3] != "000"
    ]
    file = write(tmp_path / "x.csv", rows, ("Probe", "Enrolled", "Score"), ";")
    other = irisgrid.evaluate(SAMPLES, other_scores=file).other_matcher
    assert (other.mated_pairs, other.unrelated_pairs, other.rates.eer) == (15, 90, 3 / 15)


def test_one_plot_has_both_curves_and_our_own_scores_give_our_own_rates(tmp_path):
    irisgrid.evaluate(SAMPLES).write_report(tmp_path)
    file = (tmp_path / "scores.csv").rename(tmp_path / "_$\\x$<b>.csv")
    found = irisgrid.evaluate(SAMPLES, other_scores=file)
    assert found.other_matcher.rates == found.other_matcher.own_rates
    found.plot_det(axes := Figure().subplots())
    assert [line.get_label() for line in axes.lines] == ["irisgrid", f"from {file.name}"]
    assert "$&lt;b&gt;.csv" in found.write_report(tmp_path).read_text()
    with pytest.raises(irisgrid.UnreadableInput, match="is for other images"):
        irisgrid.evaluate(SAMPLES[1:] + SAMPLES[:1], other_scores=file)


@pytest.mark.parametrize(
    "rows, cause",
    [
        ([("0.bmp", NAMES[1], "1")], "row 2: '0.bmp' names several"),
        ([("9.bmp", NAMES[1], "1")], "row 2: '9.bmp' names none"),
        ([("4", "5", "1")], "row 2: '4' names none"),
        ([(f"a/{NAMES[0]}", f"b/{NAMES[0]}", "1")], "cannot both be"),
        ([(*NAMES[:2], "high")], "'high', which is not a plain number"),
        ([(*NAMES[:2], '"1,234"')], "may or may not group thousands"),
        ([(*NAMES[:2], "0", "5")], "not as many as the header's"),
        ([NAMES[:2]], "not as many as the header's"),
        ([(*NAMES[:2], "1")], "both mated and unrelated"),
        ([], "both mated and unrelated"),
    ],
)
def test_a_mistake_is_named(tmp_path, rows, cause):
    with pytest.raises(irisgrid.UnreadableInput, match=cause):
        irisgrid.evaluate(SAMPLES, other_scores=write(tmp_path / "x.csv", rows))


def test_a_report_does_not_overwrite_the_scores_that_it_was_given(tmp_path):
    given = write(tmp_path / "scores.csv", distances()).read_bytes()
    with pytest.raises(irisgrid.InvalidRequest, match="would overwrite"):
        irisgrid.evaluate(SAMPLES, other_scores=tmp_path / "scores.csv").write_report(tmp_path)
    assert (tmp_path / "scores.csv").read_bytes() == given


def test_the_wrong_file_is_refused_before_any_image_is_read(tmp_path):
    def no_work(*_):
        raise AssertionError

    np.save(tmp_path / "scores.npy", np.ones((3, 3)))
    files = write(tmp_path / "x.csv", [], ("a", "b", "score")), tmp_path / "scores.npy"
    for file in (*files, tmp_path / "none.csv", tmp_path):
        with pytest.raises(irisgrid.UnreadableInput):
            irisgrid.evaluate(SAMPLES, other_scores=file, progress=no_work)


def test_a_damaged_file_is_read_or_refused(tmp_path):
    whole, dice = write(tmp_path / "x.csv", distances()[:9]).read_bytes(), random.Random(0)
    for _ in range(1500):
        data = bytearray(whole)
        for _ in range(dice.randint(1, 4)):
            data[dice.randrange(len(data))] = dice.choice(b',;"\n\r\0/\\#.:0e \xff')
        (tmp_path / "x.csv").write_bytes(data)
        try:
            rows = list(PairScores(tmp_path / "x.csv").among(NAMES))
        except irisgrid.UnreadableInput:
            continue
        assert all({row.probe, row.enrolled} <= set(range(18)) for row in rows)
