"""What the messages of `workqueue`, `balancer` and `scaler` share."""

from typing import Annotated

from schedref.model.values import Map, Needs, Range, Says

WHOLE_STEPS = "whole-steps"
REFERENCE_CHOICES = "reference-choices"
FEATURES = {
    WHOLE_STEPS: "Takes every command as it stands. Descriptions do; a program leaves this out.",
    REFERENCE_CHOICES: "Makes just the choices that the reference model makes.",
}

Seed = Annotated[int, Range(0, 2**31), Says("{phrase}, and `random` seeded with {}")]
# A name that is left out has a weight of 1.
Weights = Annotated[
    Map[str, Annotated[int, Range(1, 9)]], Needs("weighted"), Says("{phrase}, with weights {}")
]
