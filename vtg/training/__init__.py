"""Features, losses and the training loop."""
