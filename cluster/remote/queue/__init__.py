"""Requests and answers, in Redis."""
