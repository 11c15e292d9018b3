"""From a picture of an eye to its template: the strip, and how good it is."""
