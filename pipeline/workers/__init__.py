"""What a step may ask of an engine, and the hardware that its workers get."""
