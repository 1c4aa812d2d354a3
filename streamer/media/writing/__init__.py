"""From frames and the source's other tracks to a file."""
