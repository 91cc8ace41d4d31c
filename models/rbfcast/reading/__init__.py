"""From what the user has to a `Series`."""
