"""How `Result.recheck` reaches a retrained model for a result that came through DiCE."""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

from dice_ml.model_interfaces.base_model import BaseModel

from iarc_dice.inputs import scoring_model, transformed
from iarc_hosts.recheck import ShapedInput
from iarc_plugin.models import Model
from iarc_plugin.results.recheck import Host
from iarc_plugin.tables import Rows


@dataclass(frozen=True)
class DiceHost(Host):
    """A `dice_ml.Model` brings its own backend and `func`. A bare model takes those of the one that was explained."""

    data_interface: Any
    model_interface: Any

    def model(self, model: Any) -> Model:
        if isinstance(model, BaseModel):
            model.load_model()
            model.transformer.feed_data_params(self.data_interface)
            model.transformer.initialize_transform_func()
            return scoring_model(model)
        if self.model_interface is None:
            return super().model(model)
        interface = copy(self.model_interface)
        interface.model = model
        return scoring_model(interface)

    def shareable(self, rows: Rows) -> Host:
        if self.model_interface is None or self.model_interface.transformer.func is None:
            return Host()
        return ShapedInput(partial(transformed, self.model_interface.transformer)).shareable(rows)
