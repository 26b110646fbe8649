"""The network: features in, a score and two offsets for each point out."""
