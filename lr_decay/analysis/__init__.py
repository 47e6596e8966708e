"""What a run's log says: whether it got the planned rates, which schedule it followed, what next.

Nothing here imports a framework, except to read TensorBoard's format.
"""

from typing import Any

from lr_decay.analysis.checking import Report, check
from lr_decay.analysis.identifying import identify
from lr_decay.analysis.logs import Log, read_log

__all__ = ["Log", "Report", "check", "forecast", "identify", "read_log"]


def __getattr__(name: str) -> Any:
    if name == "forecast":  # It needs SciPy, which is slow to import.
        from lr_decay.analysis.forecasting import forecast

        return forecast
    raise AttributeError(f"module 'lr_decay.analysis' has no attribute {name!r}")
