"""The formats of earlier releases, and the way from each of them to today's."""
