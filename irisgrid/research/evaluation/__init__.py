"""Measuring accuracy on labelled images."""
