"""A column of ids that can tell which of its categories a cell holds, and cannot name any."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from iarc_plugin.saving.cells import objects
from iarc_plugin.tables import Column
from iarc_plugin.tables.frames import spelling


def digest(label: Any, salt: str) -> str:
    """A salted hash of a label, which 1 shares with 1.0."""
    text = label if isinstance(label, str) else spelling(label)
    return hashlib.sha256(f"{salt}{text}".encode(errors="surrogatepass")).hexdigest()[:24]


@dataclass(frozen=True, eq=False)
class DigestColumn(Column):
    """Its `categories` are the digests of the training table's. Each row thus keeps its code, and so its answer."""

    salt: str = ""

    def read(self, cells: Any) -> tuple[Any, np.ndarray, None]:
        return cells, self.encode(cells), None

    def write(self, cells: Any, where: np.ndarray, values: np.ndarray) -> None:
        """A code has no label to write, so the cells stay as they are. Nothing reads them."""

    def encode(self, cells: Any) -> np.ndarray:
        # The training sample holds digests already.
        labels = [
            cell if is_gap or (isinstance(cell, str) and cell in self._codes) else digest(cell, self.salt)
            for cell, is_gap in zip(cells, pd.isna(cells), strict=True)
        ]
        return super().encode(objects(labels))
