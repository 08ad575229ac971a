"""The kinds of recording error, one in each file. `builtin.py` offers them through the `iarc_error_models` hook."""

from iarc_plugin.errors.base import Account, Cells, ErrorModel, Proposals

__all__ = ["Account", "Cells", "ErrorModel", "Proposals"]
