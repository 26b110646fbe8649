"""The mathematics of the localizer. Arrays are time-major; nothing here knows Ray or the store."""
