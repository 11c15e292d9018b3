"""Time open-iris's filter bank and matcher. It runs in that package's own environment."""

import json
import statistics
import sys
import timeit
from functools import partial
from itertools import combinations

import cv2
import iris
import numpy as np


def median_time(call, repeat=9):
    return statistics.median(timeit.repeat(call, number=1, repeat=repeat))


def main(path):
    nodes = iris.IRISPipeline.load_config(None)["pipeline"]
    settings = next(node for node in nodes if node["name"] == "filter_bank")["algorithm"]["params"]
    bank = iris.ConvFilterBank(
        maskisduplicated=settings["maskisduplicated"],
        filters=[iris.GaborFilter(**one["params"]) for one in settings["filters"]],
        probe_schemas=[
            iris.RegularProbeSchema(**one["params"]) for one in settings["probe_schemas"]
        ],
    )
    strips = [cv2.resize(strip, (512, 128)) for strip in np.load(path)]
    irises = [iris.NormalizedIris(normalized_image=s, normalized_mask=s > 0) for s in strips]
    codes = [iris.IrisEncoder().run(bank.run(one)) for one in irises]
    matcher = iris.HammingDistanceMatcher()
    figures = {
        "filter bank": median_time(lambda: bank.run(irises[0])),
        "matcher": statistics.median(
            median_time(partial(matcher.run, *pair), repeat=3) for pair in combinations(codes, 2)
        ),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main(sys.argv[1])
