"""The only code that knows where work runs."""
