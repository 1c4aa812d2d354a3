"""Keeping inputs, outputs and saved work safe on the disk."""
