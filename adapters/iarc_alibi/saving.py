"""Alibi's saved folders, with a format version."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import dill
from alibi.api.interfaces import Explainer

FORMAT_VERSION = 1

Loaded = TypeVar("Loaded", bound="VersionedExplainer")


class VersionedExplainer(Explainer):
    def __init__(self, meta: dict[str, Any]) -> None:
        super().__init__(meta=meta | {"format_version": FORMAT_VERSION})

    @classmethod
    def load(cls: type[Loaded], path: str | PathLike[str], predictor: Any) -> Loaded:
        """Read what `save` wrote. It is a pickle, so load only files that you trust."""
        version = dill.loads(Path(path, "meta.dill").read_bytes()).get("format_version")
        if version != FORMAT_VERSION:
            raise ValueError(f"{path} has format version {version}; this {cls.__name__} reads {FORMAT_VERSION}")
        return super().load(path, predictor)
