"""Alibi's saved folders. From version 2 on, the explainer is plain data, in a file like that of `IARC.save`."""

from __future__ import annotations

import pickle
from abc import abstractmethod
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import alibi.saving
from alibi.api.interfaces import Explainer

from iarc_alibi import _registered, version1
from iarc_plugin.files import replacing
from iarc_plugin.saving import archive
from iarc_plugin.saving.settings import Settings

FORMAT, FILE = "iarc-alibi-explainer", "explainer.iarc"

Loaded = TypeVar("Loaded", bound="VersionedExplainer")


class _Name(str):
    """A class's name that imports the class when it is unpickled, so that Alibi's `load_explainer` finds our reader."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _registered, (str(self),)


class VersionedExplainer(Explainer):
    """An Alibi explainer that `load` builds anew from its saved settings."""

    _rebuilt: ClassVar[set[str]]  # The attributes that `_rebuild` sets. Any others are a subclass's, and are saved too.

    def __init__(self, meta: dict[str, Any]) -> None:
        super().__init__(meta=meta | {"format_version": archive.VERSIONS[FORMAT]})

    def __init_subclass__(cls) -> None:
        # Alibi's `save_explainer` and `load_explainer` look for a writer and a reader under these names.
        setattr(alibi.saving, f"_save_{cls.__name__}", lambda explainer, path: explainer.save(path))
        setattr(alibi.saving, f"_load_{cls.__name__}", lambda path, predictor, _: cls.load(path, predictor))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the settings and what `fit` learned to a folder. As in Alibi, the predictor is left out.

        An argument that is code, such as a function or a torch module, is left out with a warning; `load` asks for it.
        """
        learned = self._learned()
        attributes = {name: value for name, value in vars(self).items() if name not in self._rebuilt}
        content = {"class": type(self).__name__, "has_predictor": self.predictor is not None, "learned": learned}
        content |= {"arguments": vars(Settings.of(self._arguments())), "attributes": vars(Settings.of(attributes))}
        folder = Path(path)
        folder.mkdir(parents=True, exist_ok=True)
        archive.write(folder / FILE, FORMAT, content)
        # Alibi's own `load_explainer` starts from this note. `load` never opens it.
        note = {key: self.meta[key] for key in ("version", "format_version")} | {"name": _Name(self.meta["name"])}
        with replacing(folder / "meta.dill") as file:
            pickle.dump(note, file, protocol=0)
        (folder / version1.FILE).unlink(missing_ok=True)  # An earlier save's, which holds the training rows.

    @classmethod
    def load(cls: type[Loaded], path: str | PathLike[str], predictor: Any = None, **arguments: Any) -> Loaded:
        """Read the folder that `save` wrote, for `predictor`. Other arguments take the place of the saved ones.

        A folder of version 1, which has an `explainer.dill`, holds pickles: load it only if you trust it.
        """
        folder = Path(path)
        if (folder / version1.FILE).exists() and not (folder / FILE).exists():
            saved_by, saved = version1.name(folder), version1.read(folder)
            is_ours = isinstance(saved, version1.Attributes)  # A user's subclass comes back as it was.
            explainer = cls._blank(path, saved_by) if is_ours else saved
            explainer._rebuild_version1(saved, predictor, arguments)
            return explainer
        content = archive.read(folder / FILE, FORMAT)
        with archive.refusing(folder / FILE):
            saved_by, has_predictor = content["class"], content["has_predictor"]
            settings, attributes = Settings(**content["arguments"]), Settings(**content["attributes"])
        explainer = cls._blank(path, saved_by)
        if has_predictor and predictor is None:
            raise ValueError(f"{path} holds no model. Pass the one to explain: {cls.__name__}.load(path, predictor).")
        with archive.refusing(folder / FILE):
            learned = cls._read_learned(content["learned"])
        given = {name: arguments.pop(name) for name in attributes.left_out if name in arguments}
        for name, value in attributes.completed(given).items():
            setattr(explainer, name, value)
        explainer._rebuild(predictor, settings.completed(arguments), learned)
        return explainer

    @classmethod
    def _blank(cls: type[Loaded], path: str | PathLike[str], saved_by: str) -> Loaded:
        if saved_by not in (base.__name__ for base in cls.__mro__):
            raise ValueError(f"{path} was saved by {saved_by}, so {cls.__name__} cannot load it")
        return cls.__new__(cls)

    @abstractmethod
    def _arguments(self) -> dict[str, Any]:
        """The constructor's arguments, without the predictor."""

    @abstractmethod
    def _learned(self) -> Any:
        """What `fit` kept, as plain values."""

    @staticmethod
    @abstractmethod
    def _read_learned(plain: Any) -> Any:
        """What `_rebuild` takes, from what `_learned` gave."""

    @abstractmethod
    def _rebuild(self, predictor: Any, arguments: dict[str, Any], learned: Any) -> None:
        """Initialise and fit this explainer as the saved one was."""

    @abstractmethod
    def _rebuild_version1(self, saved: Any, predictor: Any, given: dict[str, Any]) -> None:
        """The same, from the pickled explainer of a version-1 folder and the arguments given to `load`."""
