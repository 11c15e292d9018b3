"""Defaults of an evaluation. Light enough for a command's `--help` to import."""

#: The templates in the gallery for which the miss rate is given.
DEFAULT_GALLERY_SIZE = 1_000_000
