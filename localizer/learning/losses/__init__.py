"""A module per loss, named by `Recipe.loss`. Each has a `total_loss`, of the type `Loss`."""
