"""Finding the region to stylize."""
