"""Lets `dice_ml.Dice(method=...)` take every registered tabular method.

`iarc_dice.pth` imports this at each interpreter start, so it imports nothing that is not loaded already.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any

_DICE = "dice_ml.dice"
_OWN_METHODS = ("random", "genetic", "kdtree", "gradient")


def _extend(module: "Any") -> None:
    """DiCE has no hook, but all its methods come from one function, `decide`."""
    own = getattr(module, "decide", None)
    if own is None or getattr(own, "__module__", None) == __name__:
        return

    def decide(model_interface: "Any", method: "Any") -> "Any":
        if isinstance(method, str) and method not in _OWN_METHODS:
            from iarc_plugin import methods

            if method in methods("table"):
                from iarc_dice.explainer import DiceIARC

                return DiceIARC.running(method)
        return own(model_interface, method)

    module.decide = decide


class _Finder:
    """Extends DiCE just after it is imported, whichever finder really finds it."""

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        if name != _DICE:
            return None
        others = (finder for finder in sys.meta_path if type(finder).__module__ != __name__)
        spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is not None:
            execute = spec.loader.exec_module

            def execute_and_extend(module: "Any") -> None:
                execute(module)
                if module.__name__ == _DICE:
                    _extend(module)

            spec.loader.exec_module = execute_and_extend
        return spec


sys.meta_path.insert(0, _Finder())
_extend(sys.modules.get(_DICE))
