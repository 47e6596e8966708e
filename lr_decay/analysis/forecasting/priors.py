"""What a fit assumes before it sees a log. `python -m benchmarks.forecast_priors` derives it."""

from typing import NamedTuple

from lr_decay.analysis.forecasting.law import Parameters


class Priors(NamedTuple):
    """A normal distribution for each parameter, and how closely real runs follow the law."""

    means: Parameters
    deviations: Parameters
    scatter: float
    """How far single rows lie from the law at the pilots' end, as a share of the loss."""
    drift: float
    """The same for errors that neighbouring rows share."""
    run_offset: float
    """The same for an error that a whole run shares, such as that of its seed."""
    early_power: float
    """Scatter and drift grow as this power of 1 / step."""


PRIORS = Priors(
    means=Parameters(
        level=1.0,
        log_slope=-3.0,
        log_gain=-2.09,
        head_start=0.003,
        log_c=-2.36,
        log_alpha=-0.678,
        log_beta=-0.85,
        gamma=-0.07,
        delta=0.075,
        nu=0.796,
        rho=0.609,
    ),
    deviations=Parameters(
        level=1.0,
        log_slope=3.0,
        log_gain=0.61,
        head_start=0.024,
        log_c=0.84,
        log_alpha=0.097,
        log_beta=0.57,
        gamma=0.35,
        delta=0.088,
        nu=0.09,
        rho=0.125,
    ),
    scatter=0.00043,
    drift=0.0016,
    run_offset=0.0005,
    early_power=1.4,
)
