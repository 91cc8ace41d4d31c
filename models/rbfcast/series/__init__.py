"""A series, and what can be said of it without fitting anything."""
