"""LightningModules, and the losses, metrics and callbacks that train and score them."""
