"""Durable fits: the queue, the workers that take from it, and the process that each fit runs in."""
