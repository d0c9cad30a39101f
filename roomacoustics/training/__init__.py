"""The LightningModules, and all that trains, scores and exports them."""
