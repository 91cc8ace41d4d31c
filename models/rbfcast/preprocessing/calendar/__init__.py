"""What the calendar does to a series: effects of certain days, the local clock, and counters that reset."""
