"""Shards and the oracle, on Ray."""
