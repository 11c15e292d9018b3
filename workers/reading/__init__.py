"""From the files that people bring to upright grey images."""
