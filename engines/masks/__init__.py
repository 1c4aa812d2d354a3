"""Finding the region to stylize, and compositing it."""
