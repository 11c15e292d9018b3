import os

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from training.drawing.example import draw_example
from workers.segmentation.network import WEIGHTS

if os.environ.get("CI"):
    import torch
else:
    torch = pytest.importorskip("torch", reason="needs the `train` extra")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:.*constant folding")


def test_training_goes_on_from_the_shipped_weights_and_writes_what_opencv_runs(tmp_path):
    from training import weights
    from training.__main__ import main

    target = tmp_path / "new.onnx"
    run = CliRunner().invoke(main, [str(target), "--start", str(WEIGHTS), "--steps", "3"])
    assert run.exit_code == 0, run.output
    before, after = weights.load(WEIGHTS), weights.load(target).eval()
    assert 0 < (before.head.weight - after.head.weight).abs().max() < 0.01

    image = draw_example(0, 0).image[None, None] / np.float32(255)
    network = cv2.dnn.readNetFromONNX(str(target))
    network.setInput(image)
    expected = torch.pixel_shuffle(after(torch.from_numpy(image)), 2).detach().numpy()
    # OpenCV rounds off in proportion to the log odds, which reach 30.
    assert np.allclose(network.forward(), expected, rtol=0.001, atol=0.002)
