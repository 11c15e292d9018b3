import itertools

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import irisgrid
from tests.support import masked_strip, template
from workers.oracles import block_matching, paper
from workers.oracles.block_matching import BlockMatcher, textured_blocks
from workers.oracles.choices import PaperOracle
from workers.oracles.classifiers import deviation, entropy, kurtosis
from workers.oracles.settings import CLASSIFIERS, PAPER_SIZES


def blocks_of(pixels, block):
    return sliding_window_view(pixels, (block, block))[:: block // 2, :: block // 2]


def stated_vectors(probe, strip, block, search):
    # Rows outside the strip differ by more than any block inside it can.
    padded = np.pad(strip[:48].astype(np.int32), ((search, search), (0, 0)), constant_values=10**6)
    moves = list(itertools.product(range(-search, search + 1), repeat=2))
    sums = [
        blocks_of(np.abs(probe[:48] - np.roll(padded, -dx, 1)[search + dy :][:48]), block).sum(
            (2, 3)
        )
        for dy, dx in moves
    ]
    dy, dx = np.moveaxis(np.array(moves)[np.argmin(sums, axis=0)], -1, 0)
    return dx, dy


@pytest.mark.kernel
@pytest.mark.parametrize("block, search", list(itertools.product(PAPER_SIZES, PAPER_SIZES)))
def test_block_vectors_equal_their_statement(block, search):
    probe, strip = masked_strip(block), masked_strip(search + 1)
    found = BlockMatcher(probe, block, search).vectors(strip)
    assert np.array_equal(found, stated_vectors(probe, strip, block, search))


@pytest.mark.parametrize("maker", ["_word_maker", "_matcher", "_texture_finder"])
def test_no_two_block_sizes_share_a_kernels_name_in_the_cache(maker):
    kernels = [getattr(block_matching, maker)(block // 2) for block in PAPER_SIZES]
    assert len({kernel.__qualname__ for kernel in kernels}) == len(PAPER_SIZES)


@pytest.mark.kernel
@pytest.mark.parametrize("block", PAPER_SIZES)
def test_textured_blocks_equal_their_statement(block):
    strip = masked_strip(block)
    blocks = blocks_of(strip[:48], block)
    low, high = blocks.min(axis=(2, 3)), blocks.max(axis=(2, 3))
    assert np.array_equal(textured_blocks(strip, block, False), low < high)
    assert np.array_equal(textured_blocks(strip, block, True), (low < high) & (low > 0))


def test_the_uniform_histogram_gives_the_papers_figures():
    uniform = np.full(25, 1 / 25)
    assert entropy(uniform).round(2) == 4.64
    assert deviation(uniform).round(2) == 7.21
    assert kurtosis(uniform).round(3) == 1.796


@pytest.mark.parametrize("level", [0, 128])
def test_a_featureless_strip_matches_no_one(level):
    flat, textured = np.full((56, 512), level, np.uint8), template(0).strip
    for probe, strip in ((flat, textured), (textured, flat), (flat, flat)):
        assert paper.classify(paper.histograms(probe, [strip], PaperOracle()), "std-x") > 7.2


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_each_classifier_ranks_a_mate_above_strangers(classifier):
    oracle = PaperOracle(classifier=classifier, skip_masked=True)
    merits = [
        oracle.sign * irisgrid.compare(template(n), template(0, 1), oracle=oracle).score
        for n in range(6)
    ]
    assert merits[0] > max(merits[1:])


def test_both_oracles_report_rotation_the_same_way():
    first = template(0)
    second = irisgrid.Template(np.roll(first.strip, -8, axis=1).tobytes(), first.digest)
    for oracle in (None, PaperOracle()):
        assert irisgrid.compare(first, second, oracle=oracle).rotation_deg == 8 * 360 / 512
