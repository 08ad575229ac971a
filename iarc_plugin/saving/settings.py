"""An explainer's arguments. Those that only a pickle could hold are named in the file, and given again to `load`."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any

from iarc_plugin.saving.values import why_not_plain


@dataclass(frozen=True)
class Settings:
    """The plain arguments, and the names of the others."""

    plain: dict[str, Any]
    left_out: list[str]

    @classmethod
    def of(cls, arguments: dict[str, Any]) -> Settings:
        """Sort the arguments, with a warning for each that is left out."""
        problems = {name: problem for name, value in arguments.items() if (problem := why_not_plain(value))}
        for name, problem in problems.items():
            warnings.warn(f"{problem}. Give it again on loading, as in load(..., {name}=...).", stacklevel=3)
        return cls({name: value for name, value in arguments.items() if name not in problems}, list(problems))

    def completed(self, given: dict[str, Any]) -> dict[str, Any]:
        """The saved arguments, with those `given` to `load` in their place."""
        for name in self.left_out:
            if name not in given:
                raise ValueError(f"The {name} could not be saved. Give it again, as in load(..., {name}=...).")
        return self.plain | given
