"""Running a stored model on videos, without Ray."""
