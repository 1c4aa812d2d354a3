"""The step, `(frame, controls, state) -> (frame, state)`, and the tensors that go in and out."""
