"""The drawn looks: filters with no weights, whose lines are thresholded at the output's size."""
