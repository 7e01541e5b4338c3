"""Declare what a model's scores mean and what mistakes cost; validate that; decode exactly."""

from decispec.checking import check
from decispec.closed_forms import cutoffs
from decispec.decoder import Decoder
from decispec.evaluation.api import Evaluation, compare, evaluate
from decispec.exporting.api import export
from decispec.fitting.api import fit
from decispec.fitting.calibrating import calibrate, estimate_prior
from decispec.result import Result
from decispec.scoring_rules import bounds, misranked_pairs, score
from decispec.selecting.api import select
from decispec.spec.errors import DecispecError, Finding, GuaranteeError, InfeasibleError, ScoreError, SpecError
from decispec.spec.loading.reading import load
from decispec.spec.model import Spec
from decispec.spec.outputs.schemes import spans
from decispec.verify.report import Report
from decispec.verify.symbolic.catalogue import RuleError

__version__ = "0.1.0"
__all__ = [
    "DecispecError",
    "Decoder",
    "Evaluation",
    "Finding",
    "GuaranteeError",
    "InfeasibleError",
    "Report",
    "Result",
    "RuleError",
    "ScoreError",
    "Spec",
    "SpecError",
    "bounds",
    "calibrate",
    "check",
    "compare",
    "cutoffs",
    "estimate_prior",
    "evaluate",
    "export",
    "fit",
    "load",
    "misranked_pairs",
    "score",
    "select",
    "spans",
]
