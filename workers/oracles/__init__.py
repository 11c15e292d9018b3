"""The oracles, which decide by motion estimation whether two strips show one eye."""
