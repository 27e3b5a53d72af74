"""The cut-out world: a simulator with exact ground truth, and no evidence about real models."""
