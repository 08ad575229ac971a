"""Alibi's saved folders, with a format version."""

from __future__ import annotations

from abc import abstractmethod
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import alibi.saving
import dill
from alibi.api.interfaces import Explainer

from iarc_alibi import version1

FORMAT_VERSION = 1

Loaded = TypeVar("Loaded", bound="VersionedExplainer")


class VersionedExplainer(Explainer):
    """An Alibi explainer that `load` builds anew from its saved settings."""

    def __init__(self, meta: dict[str, Any]) -> None:
        super().__init__(meta=meta | {"format_version": FORMAT_VERSION})

    def __init_subclass__(cls) -> None:
        # Alibi's `load_explainer` looks for a reader under this name.
        setattr(alibi.saving, f"_load_{cls.__name__}", lambda path, predictor, _: cls.load(path, predictor))

    @classmethod
    def load(cls: type[Loaded], path: str | PathLike[str], predictor: Any) -> Loaded:
        """Read the folder that `save` wrote, for `predictor`. It holds pickles, so load only folders that you trust."""
        meta = dill.loads(Path(path, "meta.dill").read_bytes())
        if (version := meta.get("format_version")) != FORMAT_VERSION:
            raise ValueError(f"{path} has format version {version}; this {cls.__name__} reads {FORMAT_VERSION}")
        saved = version1.read(Path(path))
        if isinstance(saved, version1.Attributes) and meta["name"] not in (base.__name__ for base in cls.__mro__):
            raise ValueError(f"{path} was saved by {meta['name']}, so {cls.__name__} cannot load it")
        explainer = cls.__new__(cls) if isinstance(saved, version1.Attributes) else saved
        explainer._rebuild(saved, predictor)
        return explainer

    @abstractmethod
    def _rebuild(self, saved: Any, predictor: Any) -> None:
        """Initialise and fit this explainer as the saved one was."""
