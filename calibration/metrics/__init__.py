"""Figures for quality, steadiness and time."""
