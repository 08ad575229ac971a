"""FACE, which neither host has. The other baselines come from DiCE and Alibi, through the adapters."""

from iarc_plugin.baselines.face import FACE

__all__ = ["FACE"]
