import numpy as np
import pytest

from tests.support import masked_strip, quick_template
from workers.ranking import scan as scan_module
from workers.ranking import sketch
from workers.ranking.scan import VIEW_BITS, Sketches, scan
from workers.ranking.sketch import COARSE, FINE, STEPS, make_sketch, make_weights, turn_weights
from workers.template.orientation import ORIENTATIONS
from workers.template.turning import reoriented


def stated_stage(stage, weights, bits):
    """Each eye's lead over chance, in the units of the weights, and the deviation of chance."""
    signs = 2 * bits.reshape(len(bits), stage.sectors, -1).astype(int) - 1
    shifts = stage.step * (np.arange(stage.shifts)[:, None] - stage.shifts // 2)
    met = weights[(stage.columns + shifts) % 256].reshape(stage.shifts, 1, stage.sectors, -1)
    halves = np.abs(met).sum(axis=-1) // 2
    leads = halves - np.maximum(-met * signs, 0).sum(axis=-1)
    slipped = np.maximum(leads[1:-1], np.maximum(leads[:-2], leads[2:]))
    own = weights[stage.columns].reshape(stage.samples, 2, -1).astype(int)
    energy = (own**2).sum() + 2 * sketch.ROW_LIKENESS * (own[..., 1:] * own[..., :-1]).sum()
    return slipped.sum(axis=-1).max(axis=0), max(energy**0.5 / 2, 4)


def stated_scores(weights, sketches):
    """The sketch scores, and whether each eye is promising."""
    bits = np.unpackbits(sketches[:, :-2], axis=1, bitorder="little")
    coarse, coarse_deviation = stated_stage(COARSE, weights[:, :8], bits[:, : 8 * COARSE.size])
    unit = 2**16 * STEPS / (sketch.CHANCE_SPREAD * sketch.UNIT_GAIN)
    lead = coarse * round(unit * sketch.COARSE_WEIGHT / coarse_deviation) * sketches[:, -2]
    totals = []
    for own in np.split(weights[:, 8:], 3, axis=1):
        fine, fine_deviation = stated_stage(FINE, own, bits[:, 8 * COARSE.size :])
        totals.append(lead + fine * round(unit / fine_deviation) * sketches[:, -1])
    is_worth_rising = totals[0] > unit * sketch.UNIT_GAIN * sketch.WORTH_RISING
    lead = np.where(is_worth_rising, np.max(totals, axis=0), totals[0])
    scores = round(STEPS * sketch.CHANCE_MEAN / sketch.CHANCE_SPREAD) - (lead >> 16)
    return scores, coarse * sketches[:, -2] > sketch.PROMISING * coarse_deviation * sketch.UNIT_GAIN


def scanned(views, sketches, refined=False, blocks=None):
    """The hits' rows, scores and views."""
    laid_out = Sketches.of(sketches, np.arange(len(sketches)))
    blocks = np.arange(len(laid_out.coarse)) if blocks is None else np.array(blocks)
    rows, packed = scan(*laid_out, blocks, np.array(views), refined)
    return rows, packed >> VIEW_BITS, packed % 2**VIEW_BITS


def sketches_of(strips):
    return np.array([np.frombuffer(make_sketch(strip), np.uint8) for strip in strips])


def random_sketches(count):
    random = np.random.default_rng(count)
    gains = random.integers(100, 160, (count, 2), np.uint8)
    return np.hstack([random.integers(0, 256, (count, 126), np.uint8), gains])


@pytest.mark.kernel
@pytest.mark.parametrize("count", [1, 63, 64, 200])
def test_scan_equals_its_statement(count):
    sketches, weights = random_sketches(count), make_weights(masked_strip(count))
    sketches[0] = sketches_of([masked_strip(count)])
    rows, scores, _ = scanned([weights], sketches)
    assert rows.tolist() == list(range(count))
    assert (scores == stated_scores(weights, sketches)[0]).all()


@pytest.mark.kernel
@pytest.mark.parametrize("count", [1, 70, 3000])
def test_refinement_keeps_the_promising_eyes_each_with_its_best_view(count):
    sketches = random_sketches(count)
    sketches[-40:] = sketches_of([quick_template(0).strip])
    views = [make_weights(strip) for strip in (masked_strip(1), quick_template(0, 1).strip)]
    stated = np.array(
        [np.where(kept, s, 10**6) for s, kept in (stated_scores(w, sketches) for w in views)]
    )
    rows, scores, best = scanned(views, sketches, refined=True)
    assert rows.tolist() == np.flatnonzero(stated.min(axis=0) < 10**6).tolist()
    assert (scores == stated.min(axis=0)[rows]).all() and (
        best == stated.argmin(axis=0)[rows]
    ).all()
    assert (best[-40:] == 1).all() and min(count, 40) <= len(rows) <= 40 + count / 10


@pytest.mark.kernel
def test_only_the_blocks_that_are_asked_for_are_scanned_however_many():
    sketches, weights = np.tile(random_sketches(700), (100, 1)), make_weights(masked_strip(0))
    blocks = np.arange(len(sketches) // scan_module.BLOCK)
    scores, kept = (np.tile(stated, 100) for stated in stated_scores(weights, sketches[:700]))
    wanted = np.flatnonzero(
        kept & np.isin(np.arange(70_000) // scan_module.BLOCK, blocks[blocks % 3 > 0])
    )
    rows, found, _ = scanned([weights], sketches, True, blocks[blocks % 3 > 0])
    assert len(wanted) and rows.tolist() == wanted.tolist() and (found == scores[rows]).all()


@pytest.mark.kernel
def test_responses_equal_their_statement():
    half, visible = sketch.halve(masked_strip(3))
    for stage in (COARSE, FINE):
        rises = np.arange(-stage.smoothing, stage.smoothing + 1)
        near = half[np.clip(np.array(stage.rows)[:, None] + rises, 0, 31), 32:-32].astype(int)
        lines = np.einsum("rkc,k->rc", near, np.where(abs(rises) == stage.smoothing, 1, 2))
        taps = np.arange(stage.filters.shape[1]) - stage.filters.shape[1] // 2
        stated = np.einsum(
            "rct,ft->frc", lines[:, (np.arange(256)[:, None] + taps) % 256], stage.filters
        )
        stated *= visible >> np.array(stage.rows)[:, None] & 1
        assert (stage.respond(half, visible) == stated.reshape(-1, 256)).all()


def test_the_layout_loses_nothing():
    sketches, order = random_sketches(130), np.arange(130)[::-1].copy()
    assert (Sketches.of(sketches, order).rows() == sketches[order]).all()


@pytest.mark.parametrize("orientation", ORIENTATIONS)
@pytest.mark.parametrize("degrees", [-20, -7, 0, 11, 20])
def test_a_mate_turned_by_up_to_20_degrees_stands_far_from_chance(degrees, orientation):
    probe = np.roll(quick_template(0, visit=1).strip, round(degrees * 512 / 360), axis=1)
    weights = turn_weights(make_weights(reoriented(probe, orientation)), orientation)
    sketches = sketches_of(quick_template(n).strip for n in range(50))
    scores = scanned([weights], sketches)[1] / STEPS
    assert scores[0] < -10 < -6 < scores[1:].min()


def test_a_half_covered_stranger_comes_as_near_by_chance_as_any_other():
    """So its mate, which shows half as much, is not ranked behind them all."""
    strips = np.array([quick_template(n).strip for n in range(1, 300)])
    views = [make_weights(quick_template(1000 + n).strip) for n in range(20)]
    plain, covered = (
        np.array([scanned([view], sketches_of(some))[1] for view in views]) / STEPS
        for some in (strips, strips * (abs(np.arange(512) - 256) < 120))
    )
    assert abs(np.quantile(plain, 0.01) - np.quantile(covered, 0.01)) < 0.75


@pytest.mark.parametrize("rows", [-2, 2])
def test_a_mate_that_sits_higher_or_lower_is_met_there(rows):
    probe = make_weights(quick_template(0, visit=1).strip)
    unrisen = np.hstack([probe[:, :8], *[probe[:, 8:24]] * 3])
    mate = sketches_of([np.roll(quick_template(0).strip, rows, axis=0)])
    assert scanned([probe], mate)[1][0] < scanned([unrisen], mate)[1][0] - 2 * STEPS
