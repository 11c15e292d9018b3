"""The sketches in memory, which follow the store."""
