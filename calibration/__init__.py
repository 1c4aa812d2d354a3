"""What makes a style, offline: losses, training and INT8 ranges."""
