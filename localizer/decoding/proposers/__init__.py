"""A module per source of pseudo-labels, named by `Recipe.proposer`. Each has a `propose`."""
