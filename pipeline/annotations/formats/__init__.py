"""A module per file format. Each has `recognizes` and `read`, and some have `write`."""
