"""A queue of alerts as a few stories.

`grouping` parts the queue by short `rules` of `conditions`, by over-represented `segments`, and by blame. `telling`
puts each group into words, with the one change that `remedies` finds for it.
"""
