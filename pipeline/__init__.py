"""The system around the localizer. Private: `actionmine` is the public API."""
