"""Self-training as a whole: what is due and why, the rounds, the holdout and the gate."""
