"""Summaries and charts."""
