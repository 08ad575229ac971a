"""The entry point that offers DiCE's methods as baselines. DiCE is imported only when one is used."""

from iarc_plugin import Method, hookimpl


@hookimpl
def iarc_explainers() -> list[Method]:
    """DiCE's three searches that need no gradients."""
    return [
        Method("dice-random", "iarc_dice.baselines:DiceRandom"),
        Method("dice-genetic", "iarc_dice.baselines:DiceGenetic"),
        Method("dice-kdtree", "iarc_dice.baselines:DiceKDTree"),
    ]
