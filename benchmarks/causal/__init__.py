"""How well laws are learned, and root causes found."""
