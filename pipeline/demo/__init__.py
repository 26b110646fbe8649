"""The clips of the demo, and the server that offers them."""
