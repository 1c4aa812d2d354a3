"""The commands' work that needs torch and `calibration`. Stylizing imports none of it."""
