"""Stylizing files: a video, a still, a folder or a pipe."""
