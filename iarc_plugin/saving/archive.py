"""The file: a zip archive of one JSON document and the numpy arrays that it refers to."""

from __future__ import annotations

import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from iarc_plugin.files import replacing
from iarc_plugin.saving.values import Reader, Writer

# Each reads the earlier ones, which hold no lessons.
VERSIONS = {"iarc-explainer": 2, "iarc-alibi-explainer": 3, "iarc-window-repair": 1}
CONTENT = "content.json"
# Unpacked. The largest training sample, of 2,000 columns, takes 384 MB as numbers.
MOST_BYTES, MOST_CONTENT_BYTES = 2**30, 2**28


def write(path: str | os.PathLike[str], format: str, content: dict[str, Any]) -> None:
    """Write the file whole, or leave what was at `path` as it is."""
    writer = Writer()
    document = {"format": format, "version": VERSIONS[format], **{k: writer.write(v) for k, v in content.items()}}
    with replacing(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(CONTENT, json.dumps(document, allow_nan=False))
        for name, array in writer.arrays.items():
            with archive.open(name, "w") as member:
                np.save(member, array, allow_pickle=False)
        _check_size(archive)


def read(path: str | os.PathLike[str], format: str) -> dict[str, Any]:
    """The content that `write` was given."""
    with Path(path).open("rb") as file, refusing(path), zipfile.ZipFile(file) as archive:
        _check_size(archive)
        with archive.open(CONTENT) as member:
            document = json.loads(member.read(MOST_CONTENT_BYTES))
        if (found := document.pop("format")) != format:
            raise _Refusal(f"its format is {found!r:.60}, not {format!r}")
        if (version := document.pop("version")) not in range(1, VERSIONS[format] + 1):
            raise _Refusal(
                f"it has format version {version!r:.20}, and this release reads up to version {VERSIONS[format]}. "
                "A newer file needs a newer iarc-plugin"
            )
        reader = Reader({name: _array(archive, name) for name in set(archive.namelist()) - {CONTENT}})
        return {key: reader.read(part) for key, part in document.items()}


@contextmanager
def refusing(path: str | os.PathLike[str]) -> Iterator[None]:
    """Damage can surface as any error of zip, JSON, numpy or pandas. The user gets one that names the file."""
    try:
        yield
    except _Refusal as refusal:
        raise ValueError(f"Cannot load {path}: {refusal}.") from None
    except Exception as error:
        problem = f"{type(error).__name__}: {error!s:.200}"
        raise ValueError(f"Cannot load {path}: it is damaged, or is not a saved explainer ({problem}).") from error


class _Refusal(ValueError):
    """The file is sound, but is not one that this release takes."""


def _check_size(archive: zipfile.ZipFile) -> None:
    size = sum(member.file_size for member in archive.infolist())
    text = archive.getinfo(CONTENT).file_size
    for found, most, what in ((size, MOST_BYTES, "in all"), (text, MOST_CONTENT_BYTES, "of text")):
        if found > most:
            raise _Refusal(f"the file is too large: it unpacks to {found:,} bytes {what}, and the limit is {most:,}")


def _array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # Reading to the end also tests the checksum.
            raise ValueError(f"{name} is longer than its array")
    return array
