"""Cameras, microphones, files and streams, as live sources."""
