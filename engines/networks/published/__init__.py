"""Other people's generators, as their papers describe them. The real-time styles use none."""
