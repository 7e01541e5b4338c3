"""The spec language, as frozen pydantic models."""

from decispec.spec.constraints import AnyOf, Count, Excludes, Implies, Linear, Pattern, Transitions
from decispec.spec.forbid import Forbid
from decispec.spec.heads import HeadSpec, JointExpectation, JointSpec
from decispec.spec.losses import FBeta, Hamming, HFBeta, Matrix, NodeLoss, OrdinalLoss, ZeroOne
from decispec.spec.model import Spec
from decispec.spec.outputs import Choice, Hierarchy, Matching, Sequence, Shortlist, Subset, Tree
from decispec.spec.scores import Bias, Isotonic, Platt, Prior, Scores, Temperature
from decispec.spec.sections import (
    Budget,
    Capacity,
    Expectation,
    ExpectedInformation,
    InformationThreshold,
    NearestCode,
    PlainRule,
    Scoring,
    Table,
    Threshold,
    Training,
)
from decispec.spec.sections.batch import Parity
from decispec.spec.sections.guarantee import Guarantee, Rate, Selection
from decispec.spec.sections.inputs import Input
from decispec.spec.sections.policy import Policy

__all__ = [
    "AnyOf", "Bias", "Budget", "Capacity", "Choice", "Count", "Excludes", "Expectation", "ExpectedInformation", "FBeta",
    "Forbid", "Guarantee", "HFBeta", "Hamming", "HeadSpec", "Hierarchy", "Implies", "InformationThreshold", "Input",
    "Isotonic", "JointExpectation", "JointSpec", "Linear", "Matching", "Matrix", "NearestCode", "NodeLoss",
    "OrdinalLoss", "Parity", "Pattern", "PlainRule", "Platt", "Policy", "Prior", "Rate", "Scores", "Scoring",
    "Selection", "Sequence", "Shortlist", "Spec", "Subset", "Table", "Temperature", "Threshold", "Training",
    "Transitions", "Tree", "ZeroOne",
]  # fmt: skip
