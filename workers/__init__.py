"""What one core does: read an image, make its template, scan sketches, compare strips."""
