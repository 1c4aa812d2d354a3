"""The commands' work that needs torch and `calibration`. Painting imports none of it."""
