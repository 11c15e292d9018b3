"""The settings of the paper's oracle. Light enough for a command's `--help` to import."""

from dataclasses import dataclass
from typing import Literal, get_args

from workers.errors import InvalidRequest

Classifier = Literal["entropy-x", "entropy-y", "std-x", "std-y", "kurtosis-x", "kurtosis-y"]
CLASSIFIERS: tuple[Classifier, ...] = get_args(Classifier)
#: The block sizes and search distances that the paper tries, in pixels.
PAPER_SIZES = (4, 8, 12, 16)


@dataclass(frozen=True)
class PaperSettings:
    #: Bl, the side of a block in pixels.
    block: int = 12
    #: Nh, how far a block may move.
    search: int = 12
    classifier: Classifier = "std-x"
    #: Leave out blocks with masked pixels, which the paper keeps as black.
    skip_masked: bool = False

    def __post_init__(self) -> None:
        if self.block not in PAPER_SIZES or self.search not in PAPER_SIZES:
            raise InvalidRequest(f"the block size and search distance must be among {PAPER_SIZES}")
        if self.classifier not in CLASSIFIERS:
            raise InvalidRequest(f"the classifier must be one of {', '.join(CLASSIFIERS)}")

    def in_words(self) -> str:
        masks = ", masked blocks left out" * self.skip_masked
        return f"{self.classifier}, block {self.block}, search {self.search}{masks}"
