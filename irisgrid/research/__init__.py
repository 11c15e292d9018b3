"""What needs no gallery: inspecting, comparing and evaluating."""
