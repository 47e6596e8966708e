"""Forecasts of the loss under a schedule that has not been run, from the logs of short runs."""

from lr_decay.analysis.forecasting.forecasts import Estimate, Forecast, forecast

__all__ = ["Estimate", "Forecast", "forecast"]
