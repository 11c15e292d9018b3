"""Random eye-like pictures whose true regions are known. It needs no PyTorch.

The odds and ranges in this package are fitted to nothing. They are wider than any one camera's, and
were widened wherever the segmenter failed on the development half of the real sets.
"""
