"""From a file to upright, timed frames."""
