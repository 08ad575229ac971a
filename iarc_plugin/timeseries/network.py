"""The user's torch model: called where it lives, checked, and left as it was."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

NO_GRADIENTS = (
    "The model gives no gradients for its input. It must be torch operations from end to end, without detach(), "
    "numpy(), no_grad() or a final argmax or threshold. Occlusion needs none, nor does WindowRepair with a Detector"
)


@dataclass(frozen=True)
class Network:
    """A model as a checked function from a (series, time, feature) tensor to a tensor with one entry a series."""

    model: Callable[..., Any]
    device: torch.device
    dtype: torch.dtype
    target: int | None = None

    def tensor(self, values: np.ndarray) -> Tensor:
        """Values on the model's device. Half precision is too coarse to optimise in, so it is left to the call."""
        return torch.tensor(values, device=self.device, dtype=torch.promote_types(self.dtype, torch.float32))

    def __call__(self, x: Tensor) -> Tensor:
        try:
            output = self.model(x.to(self.dtype, copy=True))  # A copy, as some models scale their input in place.
        except RuntimeError as error:
            if "requires grad" in str(error):
                raise ValueError(NO_GRADIENTS) from error
            raise
        if isinstance(output, np.ndarray):
            output = torch.tensor(output, device=x.device)
        if not isinstance(output, Tensor):
            raise TypeError(
                f"The model returned a {type(output).__name__}, not a tensor. Pass a function that picks the "
                "output to explain, such as lambda x: model(x)[0]"
            )
        if len(x) == 1 and output.shape[:1] != (1,):  # A final squeeze() took the axis of series too.
            output = output[None]
        if output.shape[:1] != x.shape[:1]:
            raise ValueError(f"The model turned {len(x)} series into shape {tuple(output.shape)}; series must be first")
        if not output.isfinite().all():
            raise ValueError("The model returned NaN or infinity, for a series or for a perturbed copy of it")
        return self._targeted(output).to(x.dtype)

    def _targeted(self, output: Tensor) -> Tensor:
        output = output[:, None] if output.ndim == 1 else output
        if self.target is None:
            return output
        if not -output.shape[-1] <= self.target < output.shape[-1]:
            raise ValueError(f"target={self.target} is not among the model's {output.shape[-1]} outputs")
        return output[..., [self.target]]

    def require_gradients(self, x: Tensor) -> None:
        x = x.detach().requires_grad_()
        output = self(x)
        if not output.requires_grad or torch.autograd.grad(output.sum(), x, allow_unused=True)[0] is None:
            raise ValueError(NO_GRADIENTS)


@contextmanager
def evaluating(model: Callable[..., Any], like: Any = None, target: int | None = None) -> Iterator[Network]:
    """Put the model in eval mode for a while. A plain function gets the device and dtype of the tensor `like`."""
    if not callable(model):
        raise TypeError(f"The model must be a torch module or a function of a tensor, not {type(model).__name__}")
    owner, thread = getattr(model, "__self__", model), threading.get_ident()
    in_training: list[nn.Module] = []

    def to_eval(module: nn.Module, _: Any = None) -> None:
        if module.training and threading.get_ident() == thread:
            in_training.extend(part for part in module.modules() if part.training)
            for part in module.modules():
                part.training = False

    tensors = [item for item in (like if isinstance(like, list | tuple) else [like]) if isinstance(item, Tensor)]
    with ExitStack() as stack:
        if isinstance(owner, nn.Module):
            tensors = [*chain(owner.parameters(), owner.buffers()), *tensors]
            to_eval(owner)
        else:  # The modules inside a function show themselves only when it calls them.
            stack.enter_context(nn.modules.module.register_module_forward_pre_hook(to_eval))
        sample = next((tensor for tensor in tensors if tensor.is_floating_point()), torch.empty(0))
        if sample.is_cuda:  # cuDNN refuses gradients through a recurrent layer in eval mode.
            stack.enter_context(torch.backends.cudnn.flags(enabled=False))
        stack.enter_context(torch.random.fork_rng([sample.device] if sample.is_cuda else []))
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        try:
            yield Network(model, sample.device, sample.dtype, target)
        finally:
            for module in in_training:
                module.training = True
