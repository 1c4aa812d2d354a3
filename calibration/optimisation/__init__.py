"""Slow style transfer, which optimises the picture's own pixels."""
