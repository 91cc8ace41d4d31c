"""Which learners to serve."""
