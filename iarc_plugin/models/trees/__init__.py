"""Tree models of any library as one `Ensemble`, which splits on the table's own features.

`libraries` reads a model's trees, `translation` carries their splits back through the pipeline, and `kernels` walks
them in compiled code.
"""
