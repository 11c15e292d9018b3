"""Monro and Rakshit's experiments, on the first 150 eyes that have four usable images."""

import io
from collections import defaultdict

import click
import numpy as np
from PIL import Image
from scipy import optimize, stats

import irisgrid
from benchmarks.tables import percent, print_table
from irisgrid.research.evaluation.pairs import extract_each
from workers.cores import map_in_order
from workers.oracles import paper
from workers.oracles.choices import PaperOracle
from workers.oracles.settings import CLASSIFIERS, PAPER_SIZES
from workers.strip import FINE_ROWS

IMAGES = 4
#: Their Table 1, by (Bl, Nh), in the order of CLASSIFIERS.
PUBLISHED = {
    (4, 4): (0.111, 0.220, 0.044, 0.177, 0.923, 0.769),
    (4, 8): (0.070, 0.148, 0.011, 0.051, 0.943, 0.871),
    (4, 12): (0.061, 0.128, 0.011, 0.020, 0.956, 0.930),
    (4, 16): (0.058, 0.124, 0.016, 0.019, 0.954, 0.950),
    (8, 4): (0.194, 0.246, 0.151, 0.200, 0.848, 0.936),
    (8, 8): (0.043, 0.123, 0.018, 0.030, 0.615, 0.671),
    (8, 12): (0.036, 0.047, 0.015, 0.023, 0.899, 0.912),
    (8, 16): (0.034, 0.042, 0.023, 0.025, 0.898, 0.934),
    (12, 4): (0.063, 0.289, 0.085, 0.282, 0.706, 0.520),
    (12, 8): (0.021, 0.132, 0.014, 0.066, 0.805, 0.644),
    (12, 12): (0.012, 0.082, 0.007, 0.020, 0.784, 0.694),
    (12, 16): (0.011, 0.057, 0.014, 0.010, 0.792, 0.719),
    (16, 4): (0.131, 0.478, 0.373, 0.422, 0.404, 0.306),
    (16, 8): (0.073, 0.290, 0.071, 0.171, 0.533, 0.475),
    (16, 12): (0.056, 0.222, 0.040, 0.064, 0.513, 0.522),
    (16, 16): (0.049, 0.190, 0.042, 0.037, 0.546, 0.566),
}


def choose_strips(source, eyes):
    """An array of [eye, image] strips."""
    by_eye = defaultdict(list)
    for sample, template in zip(*extract_each(irisgrid.read_samples(source)), strict=True):
        if isinstance(template, irisgrid.Template):
            by_eye[sample.subject, sample.eye].append(template.strip[:FINE_ROWS])
    return np.array([found[:IMAGES] for found in by_eye.values() if len(found) >= IMAGES][:eyes])


def classify_all(enrolled, probes, oracle, classifiers):
    """[classifier, probe, enrolled eye] values."""

    def row(probe):
        shares = paper.histograms(probe, enrolled, oracle)
        return [paper.classify(shares, classifier) for classifier in classifiers]

    flat = probes.reshape(-1, *probes.shape[2:])
    return np.array(list(map_in_order(row, flat))).swapaxes(0, 1)


def predict(values, sign):
    """Fit a Gamma to mates and a Weibull to each probe's nearest non-mate, and intersect them."""
    own = np.repeat(np.eye(values.shape[1], dtype=bool), IMAGES - 1, axis=0)
    mates = values[own].clip(1e-3)
    nearest = sign * np.where(own, -np.inf, sign * values).max(axis=1)
    gamma = stats.gamma(*stats.gamma.fit(mates, floc=0))
    weibull = stats.weibull_min(*stats.weibull_min.fit(nearest.clip(1e-3), floc=0))
    # The two errors are equal where the distribution functions add up to 1, whichever is lower.
    threshold = optimize.brentq(lambda x: gamma.cdf(x) + weibull.cdf(x) - 1, 0, 1e8)
    eer = gamma.cdf(threshold) if sign > 0 else gamma.sf(threshold)
    return {
        "Predicted EER": f"{eer:.3f}",
        "Threshold": f"{threshold:.2f}",
        "CRR": percent(np.mean(sign * mates > sign * nearest), 1),
        "Mates' mean": f"{mates.mean():.2f}",
        "Nearest non-mates' mean": f"{nearest.mean():.2f}",
        "Gamma shape, scale": "{0:.2f}, {2:.2f}".format(*gamma.args),
        "Weibull shape, scale": "{0:.1f}, {2:.2f}".format(*weibull.args),
    }


def compress(strip):
    """Through JPEG 2000 at 0.5 bits a pixel."""
    file = io.BytesIO()
    settings = {"quality_layers": [16], "irreversible": True, "no_jp2": True}
    Image.fromarray(strip).save(file, "JPEG2000", **settings)
    return np.asarray(Image.open(file))


@click.command(help=__doc__)
@click.argument("source")
@click.option("--eyes", default=150, show_default=True)
def main(source, eyes):
    strips = choose_strips(source, eyes)
    print(f"{len(strips)} eyes")
    enrolled, probes = strips[:, 0], strips[:, 1:]
    rows = []
    for setting in ((block, search) for block in PAPER_SIZES for search in PAPER_SIZES):
        values = classify_all(enrolled, probes, PaperOracle(*setting), CLASSIFIERS)
        cells = [
            f"{predict(one, PaperOracle(classifier=name).sign)['Predicted EER']} ({published:.3f})"
            for one, name, published in zip(values, CLASSIFIERS, PUBLISHED[setting], strict=True)
        ]
        rows.append([*setting, *cells])
    print_table(["Bl", "Nh", *CLASSIFIERS], rows)

    lossy = np.array([[compress(strip) for strip in eye] for eye in strips])
    best = PaperOracle()
    trials = {
        "As published": (enrolled, probes, best),
        "Masked blocks left out": (enrolled, probes, PaperOracle(skip_masked=True)),
        "JPEG 2000 at 0.5 bits a pixel": (lossy[:, 0], lossy[:, 1:], best),
        **{f"Shifted {n} columns": (enrolled, np.roll(probes, n, -1), best) for n in (2, 4, 8, 12)},
    }
    results = {name: predict(classify_all(*t, ["std-x"])[0], -1) for name, t in trials.items()}
    header = ["Bl 12, Nh 12, std-x", *results["As published"]]
    print_table(header, [[name, *figures.values()] for name, figures in results.items()])


if __name__ == "__main__":
    main()
