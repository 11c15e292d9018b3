import numpy as np
import pytest

from tests.support import masked_strip, quick_template
from workers.scan import BLOCK, POSTPONED, ScanProbe, deinterleave, interleave
from workers.sketch import STEPS, make_sketch, make_tables


def stated_distances(probe, sketches, turn=0, chosen=slice(None)):
    nibbles = np.stack([sketches & 15, sketches >> 4], axis=-1).reshape(-1, 64, 4)
    costs = np.array(
        [
            probe.tables[((2 * np.arange(64) + shift + turn) % 128)[:, None], range(4), nibbles]
            for shift in range(-8, 9)
        ],
        int,
    )
    sectors = costs.reshape(17, len(sketches), 8, 32).sum(axis=-1)
    slipped = np.minimum(sectors[1:-1], np.minimum(sectors[:-2], sectors[2:]))
    return slipped[..., chosen].sum(axis=-1).min(axis=0)


def stated_scores(probe, sketches, turn=0):
    return (stated_distances(probe, sketches, turn) - probe.centre) * probe.gain >> 8


def scan(probe, sketches):
    blocks = interleave(sketches)
    scores = np.empty(len(blocks) * BLOCK, np.int16)
    probe.score(blocks, scores)
    return scores[: len(sketches)]


def sketches_of(strips):
    return np.array([np.frombuffer(make_sketch(strip), np.uint8) for strip in strips])


@pytest.mark.kernel
@pytest.mark.parametrize("count", [1, 63, 64, 200])
def test_scan_equals_its_statement(count):
    sketches = np.random.default_rng(count).integers(0, 256, (count, 128), np.uint8)
    sketches[0] = sketches_of([masked_strip(count)])
    tables = make_tables(masked_strip(count))
    assert (scan(ScanProbe.of([tables]), sketches) == stated_scores(tables, sketches)).all()


@pytest.mark.kernel
def test_scan_keeps_the_best_of_several_images_and_turns():
    sketches = np.random.default_rng(0).integers(0, 256, (70, 128), np.uint8)
    images = [make_tables(masked_strip(seed)) for seed in (1, 2)]
    stated = [stated_scores(i, sketches, 128 * turn // 9) for i in images for turn in range(9)]
    assert (scan(ScanProbe.of(images, any_rotation=True), sketches) == np.min(stated, 0)).all()


@pytest.mark.kernel
@pytest.mark.parametrize("count", [1, 70, 3000])
def test_refinement_finishes_the_promising_eyes_and_postpones_the_rest(count):
    sketches = np.random.default_rng(count).integers(0, 256, (count, 128), np.uint8)
    sketches[-40:] = sketches_of([quick_template(0).strip])
    tables = make_tables(quick_template(0, 1).strip)
    probe = ScanProbe.of([tables], refined=True)
    first = stated_distances(tables, sketches, chosen=probe.views[0].first)
    promising = first <= probe.views[0].cut
    stated = np.where(promising, stated_scores(tables, sketches), POSTPONED + first)
    assert (scan(probe, sketches) == stated).all()
    assert promising[-40:].all() and promising[:-40].sum() <= count / 8


def test_refinement_starts_on_sectors_that_the_probe_shows():
    strip = quick_template(0).strip.copy()
    strip[:, 64:384] = 0
    assert ScanProbe.of([make_tables(strip)], refined=True).views[0].first.tolist() == [0, 6, 7]


def test_interleaving_loses_nothing():
    sketches = np.random.default_rng(0).integers(0, 256, (130, 128), np.uint8)
    assert (deinterleave(interleave(sketches), 130) == sketches).all()


@pytest.mark.parametrize("degrees", [-20, -7, 0, 11, 20])
def test_a_mate_turned_by_up_to_20_degrees_stands_far_from_chance(degrees):
    probe = np.roll(quick_template(0, visit=1).strip, round(degrees * 512 / 360), axis=1)
    sketches = sketches_of(quick_template(n).strip for n in range(50))
    scores = scan(ScanProbe.of([make_tables(probe)]), sketches) / STEPS
    assert scores[0] < -10 < -6 < scores[1:].min()
