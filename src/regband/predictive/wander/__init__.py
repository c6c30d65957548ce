"""Errors that wander off the line, which is the model behind forecasts. Everything here takes and gives arrays."""

from regband.predictive.wander.forecast import Ahead, Forecast, Wander
from regband.predictive.wander.learning import learn
from regband.predictive.wander.original import Original

__all__ = ["Ahead", "Forecast", "Original", "Wander", "learn"]
