"""The work of the smaller commands."""
