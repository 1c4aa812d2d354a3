"""The losses, and the objectives that combine them."""
