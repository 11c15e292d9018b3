"""One search of a gallery, and the search of a whole gallery for duplicates."""
