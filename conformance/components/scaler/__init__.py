"""The `scaler` component."""

from schedref.conformance import staged
from schedref.conformance.harness.scaler import ScalerWorld

COMPONENT = staged.component(
    "scaler",
    "Any autoscaler: it launches and stops workers to follow a demand.",
    ScalerWorld,
    {
        "celery": "celery:Autoscale",
        "dask-adaptive": "dask:Adaptive",
        "parsl": "parsl:HtexAutoScale",
        "skypilot-scaler": "skypilot:RequestRate",
    },
)
