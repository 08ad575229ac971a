"""The user's model: called in the form it takes and where it lives, checked, and left as it was."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from iarc_plugin.models import wrap
from iarc_plugin.timeseries.panel import STEPS_PER_BATCH

STEPS_PER_CALL = 8 * STEPS_PER_BATCH  # Trials without gradients need little memory, and a forest likes large batches.
ROUNDING = 16  # Answers that differ by no more epsilons than this are the same.
NOISE, REPEATS = 4, 8  # A random model's answers differ if they are this many times further apart than its repeats.

# The forms in which a model may want a batch, in the order in which they are tried.
FORMS: dict[str, Callable[[Tensor], Any]] = {
    "tensor": lambda x: x,
    "array": lambda x: x.detach().cpu().numpy(),
    "tensor without gradients": lambda x: x.detach(),
    "one row a series": lambda x: x.detach().cpu().flatten(1).numpy(),
}


@dataclass(frozen=True)
class Network:
    """A model as a checked function from a (series, time, feature) tensor to a tensor with one entry a series."""

    model: Callable[..., Any]
    device: torch.device
    dtype: torch.dtype
    target: int | None = None
    batch_size: int | None = None
    forms: tuple[str, ...] = tuple(FORMS)  # The first is used.

    def tensor(self, values: np.ndarray) -> Tensor:
        """Values on the model's device. Half precision is too coarse to optimise in, so it is left to the call."""
        return torch.tensor(values, device=self.device, dtype=torch.promote_types(self.dtype, torch.float32))

    def __call__(self, x: Tensor) -> Tensor:
        parts = x.split(self.batch_size or max(1, STEPS_PER_CALL // x.shape[1]))
        return torch.cat([self._checked(self._output(part), part) for part in parts])

    def tried_on(self, series: np.ndarray) -> Network:
        """This network with the first form of input that works on one series. Arrays keep that series' dtype."""
        errors = []
        for form in self.forms:
            dtype = self.dtype if form.startswith("tensor") else torch.from_numpy(series).dtype
            network = replace(self, forms=(form,), dtype=dtype)
            try:
                network._output(network.tensor(series[None]).requires_grad_())
            except Exception as error:  # Each library has its own way to refuse a form.
                errors.append(error)
            else:
                return network
        complaints = "; ".join(dict.fromkeys(f"{type(error).__name__}: {error}" for error in errors))
        raise ValueError(
            f"The model fails on a series of {len(series):,} steps and {series.shape[1]} features. If that is a long "
            f"log and the model takes shorter windows, pass their length as window=. It said: {complaints}"
        ) from errors[0]

    def require_independence(self, series: np.ndarray, baseline: np.ndarray) -> None:
        """Refuse a model whose answer for a series changes with the other series in its batch."""
        other = series[::-1].copy()
        other[::2] = baseline  # Unlike the baseline alone, this is not constant, which some models cannot take.
        mixed, *pure = self.tensor(np.array([[series, other], [series, series], [other, other]]))

        def answers(pair: Tensor) -> Tensor:
            with torch.no_grad():
                return self._checked(self._output(pair), pair)

        try:
            together = answers(mixed)
        except Exception:
            if self.batch_size == 1:  # The model takes one series at a time, so there is nothing to mix.
                return
            raise
        apart = torch.stack([answers(pair)[place] for place, pair in enumerate(pure)])
        effect = (together - apart).abs().max()
        if effect <= ROUNDING * (torch.finfo(self.dtype).eps + torch.finfo(torch.float32).eps) * together.abs().max():
            return
        noise = torch.stack([answers(mixed) - together for _ in range(REPEATS)]).abs().max()
        if effect > NOISE * noise:
            raise ValueError(
                "The series of a batch affect each other in this model, so no map of one series would be right. "
                "Series must lie on the first axis: a recurrent or attention layer needs batch_first=True, or pass "
                "lambda x: model(x.transpose(0, 1)). Nor may the model scale a batch by that batch's own statistics"
            )

    def _output(self, x: Tensor) -> Any:
        # The model gets a copy, as some scale their input in place.
        return self.model(FORMS[self.forms[0]](x.to(self.dtype, copy=True)))

    def _checked(self, output: Any, x: Tensor) -> Tensor:
        if isinstance(output, np.ndarray | pd.Series | pd.DataFrame):
            output = torch.tensor(np.array(output, dtype=float), device=x.device)
        if not isinstance(output, Tensor):
            raise TypeError(
                f"The model returned a {type(output).__name__}, not a tensor or an array. Pass a function that picks "
                "the output to explain, such as lambda x: model(x)[0]"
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


def require_finite_gradient(gradient: Tensor) -> None:
    if not gradient.isfinite().all():
        raise ValueError("The model's gradient is NaN or infinite; look for a root, log or norm of zero in it")


@contextmanager
def evaluating(
    model: Any, like: Any = None, target: int | None = None, batch_size: int | None = None
) -> Iterator[Network]:
    """Put the model in eval mode for a while. A plain function gets the device and dtype of the tensor `like`."""
    forms = ("tensor", "tensor without gradients") if isinstance(model, nn.Module) else tuple(FORMS)
    if not callable(model):
        model, forms = wrap(model).predict, ("array", "one row a series")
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
            yield Network(model, sample.device, sample.dtype, target, batch_size, forms)
        finally:
            for module in in_training:
                module.training = True
