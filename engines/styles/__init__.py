"""Style files, the built-in styles, and styles made from pictures and checkpoints."""
