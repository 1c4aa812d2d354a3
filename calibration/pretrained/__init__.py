"""The frozen networks that losses and metrics measure with."""
