"""The systems that the paper compares itself with. Only the operations import them."""
