"""Finding the iris in an image: pupil, limbus, and what covers the part between."""
