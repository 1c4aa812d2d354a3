"""Temporal consistency: optical flow, cuts, warping, advected noise and keyframes."""
