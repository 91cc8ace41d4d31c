"""Fitted and frozen parts that wrap one another. Each rolls a `Scenario` forward."""
