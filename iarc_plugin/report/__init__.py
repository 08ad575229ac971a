"""A result as people read it: sentences, a summary, plots, JSON and a page."""
