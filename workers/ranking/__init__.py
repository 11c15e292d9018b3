"""The cheap score: sketches, their scan, and the order in which candidates are tried."""
