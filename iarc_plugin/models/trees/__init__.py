"""Tree models of any library as one `Ensemble`, which splits on the table's own features.

`libraries` and `boosters` read a model's trees as `dumps`, `translation` carries their splits back through the
pipeline, `kernels` walks them in compiled code, and `links` turn their sum into the model's output.
"""
