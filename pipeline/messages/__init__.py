"""What the user is told: errors, notes, progress and tables."""
