"""Reading still pictures, in any depth and colour space."""
