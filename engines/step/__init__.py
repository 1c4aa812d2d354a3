"""What happens to one frame's pixels, and the tensors that go in and out."""
