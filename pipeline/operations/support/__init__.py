"""What the operations share, and the parts of the longer ones."""
