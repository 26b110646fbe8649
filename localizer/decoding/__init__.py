"""From the model's points to scored segments."""
