"""Lets `dice_ml.Dice(method=...)` take every registered tabular method.

`iarc_dice.pth` imports this at each interpreter start, so it imports nothing that is not loaded already.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any

_OWN_METHODS = ("random", "genetic", "kdtree", "gradient")


def _extend(dice_ml: "Any") -> None:
    """DiCE has no hook, but all its methods come from one function, `decide`."""
    try:
        from dice_ml.data_interfaces.public_data_interface import PublicData

        own_decide, own_init = dice_ml.dice.decide, PublicData.__init__
        own_choose = dice_ml.Dice.decide_implementation_type
    except (ImportError, AttributeError):  # A DiCE that we do not know must still import.
        return
    if own_decide.__module__ == __name__:
        return

    def decide(model_interface: "Any", method: "Any") -> "Any":
        if isinstance(method, str) and method not in _OWN_METHODS:
            from iarc_plugin import methods

            if method in methods("table"):
                from iarc_dice.explainer import DiceIARC

                return DiceIARC.running(method)
        return own_decide(model_interface, method)

    def choose(dice: "Any", data_interface: "Any", model_interface: "Any", method: "Any", **options: "Any") -> None:
        if model_interface is None and method == "iarc":  # It needs no model, but DiCE would read the model's backend.
            dice.__class__ = decide(None, method)
            dice.__init__(data_interface, None, **options)
        else:
            own_choose(dice, data_interface, model_interface, method, **options)

    def init(data: "Any", params: "Any") -> None:
        from contextlib import suppress

        own_init(data, params)
        with suppress(Exception):  # Nothing of ours may stop a user of DiCE's own methods.
            from iarc_dice.casts import note_on

            given = params["dataframe"]
            data._cast_notes = {name: note_on(given[name], data.data_df[name]) for name in data.feature_names}

    dice_ml.dice.decide, PublicData.__init__ = decide, init
    dice_ml.Dice.decide_implementation_type = choose


class _Finder:
    """Extends DiCE just after it is imported, whichever finder really finds it."""

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        if name != "dice_ml":
            return None
        others = (f for f in sys.meta_path if type(f).__module__ != __name__ and hasattr(f, "find_spec"))
        spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_and_extend(module: "Any") -> None:
                execute(module)
                if module.__name__ == name:
                    _extend(module)

            spec.loader.exec_module = execute_and_extend
        return spec


sys.meta_path.insert(0, _Finder())
if "dice_ml" in sys.modules:
    _extend(sys.modules["dice_ml"])
