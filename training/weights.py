"""The ONNX file, which the product runs and from which training can go on."""

import copy
from pathlib import Path

import onnx
import torch
from torch import nn

from training.network import Network
from workers.segmentation.regions import SQUARE_SIDE


def save(network: Network, path: Path) -> None:
    plain = _with_full_size_output(copy.deepcopy(network)).to(memory_format=torch.contiguous_format)
    example = (torch.zeros(1, 1, SQUARE_SIDE, SQUARE_SIDE),)
    # The default mode merges the normalizations into the convolutions, which `load` cannot undo.
    mode = torch.onnx.TrainingMode.PRESERVE
    torch.onnx.export(plain.eval(), example, path, dynamo=False, opset_version=13, training=mode)


def load(path: Path) -> Network:
    network = Network()
    stored = onnx.load(path).graph.initializer
    state = {array.name: torch.tensor(onnx.numpy_helper.to_array(array)) for array in stored}
    _with_full_size_output(network).load_state_dict(state)
    return network


def _with_full_size_output(network: Network) -> nn.Module:
    return nn.Sequential(network, nn.PixelShuffle(2))
