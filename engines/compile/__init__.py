"""From a style to a checked, cached engine."""
