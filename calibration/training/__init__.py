"""The training loop, its checkpoints, and the runs that use it."""
