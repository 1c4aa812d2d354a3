"""Recordings, streams and virtual cameras, as live targets."""
