"""Models as requests use them: one protocol, which a single series and a panel each meet from their own storage."""
