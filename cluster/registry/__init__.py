"""A registry's operations: a file for each, and a class for each request."""
