"""The parts that need Ray or Redis."""
