"""What a model tells of its system, worked out when it is asked for: the noise-free history and the invariants."""
