"""The authors' package, time_interpret, set up as in the paper."""

from __future__ import annotations

import logging
import warnings

import numpy as np
import torch
from pytorch_lightning import Trainer
from tint.attr import ExtremalMask
from tint.attr.models import ExtremalMaskNet
from tint.models import MLP, RNN
from torch import Tensor, nn


def saliency(model: nn.Module, x: Tensor, seed: int = 0) -> np.ndarray:
    """500 Adam steps at rate 0.01 with a bidirectional GRU, all series in one batch."""
    torch.manual_seed(seed)
    logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
    features = x.shape[-1]
    network = nn.Sequential(
        RNN(input_size=features, rnn="gru", hidden_size=features, bidirectional=True), MLP([2 * features, features])
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
        trainer = Trainer(max_epochs=500, accelerator="cpu", enable_model_summary=False, **quiet)
        mask = ExtremalMaskNet(forward_func=model, model=network, optim="adam", lr=0.01)
        return ExtremalMask(model).attribute(x, trainer=trainer, mask_net=mask, batch_size=len(x)).numpy()
