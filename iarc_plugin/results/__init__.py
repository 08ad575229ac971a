"""What an explainer returns, and what can be done with it."""
