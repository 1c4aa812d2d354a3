"""What runs for each frame: networks, style files, the step and its engines."""
