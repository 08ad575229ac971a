"""The entry point that offers Alibi's `Counterfactual` as a baseline. Alibi is imported only when it is used."""

from iarc_plugin import Method, hookimpl


@hookimpl
def iarc_explainers() -> list[Method]:
    """Wachter's method."""
    return [Method("wachter", "iarc_alibi.wachter:Wachter", extra="iarc-plugin[alibi] on Python 3.11 or older")]
