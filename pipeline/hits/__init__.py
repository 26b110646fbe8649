"""Results for people: a ranked list, its files, and its clips."""
