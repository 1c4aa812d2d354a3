"""What is known of a frame from the frames before it: flow, cuts, noise and reuse."""
