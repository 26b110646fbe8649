"""Training: batches and their targets, augmentation, losses, and the mean teacher."""
