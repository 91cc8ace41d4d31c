"""A fitted model at work on its feed. Each function takes a journal and gives a new one, so any store can keep it."""
