"""What runs for each frame: networks, style files, the frame graph and its engines."""
