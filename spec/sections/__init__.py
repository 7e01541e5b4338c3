"""The optional sections of a spec. Decoders pickled by release 0.1.0 look for their models here."""

from decispec.spec.sections.batch import Budget, Capacity
from decispec.spec.sections.deployed import (
    ExpectedInformation,
    InformationThreshold,
    NearestCode,
    PlainRule,
    Threshold,
)
from decispec.spec.sections.expect import Expectation
from decispec.spec.sections.scoring import Scoring
from decispec.spec.sections.table import Table
from decispec.spec.sections.training import Training

__all__ = [
    "Budget", "Capacity", "Expectation", "ExpectedInformation", "InformationThreshold", "NearestCode", "PlainRule",
    "Scoring", "Table", "Threshold", "Training",
]  # fmt: skip
