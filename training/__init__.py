"""Training the segmenter, on rendered eyes alone. The product does not import this package."""
