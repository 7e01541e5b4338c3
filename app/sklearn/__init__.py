"""A spec around any scikit-learn classifier, and scorers for its loss and for penalised rules."""

from decispec.spec.errors import missing_extra

try:
    import sklearn.frozen  # noqa: F401
except ImportError:
    raise missing_extra("sklearn", "decispec.sklearn") from None

from decispec.sklearn.classifier import DecisionClassifier
from decispec.sklearn.scorers import _LossScorer as _LossScorer  # stored scorers name this module
from decispec.sklearn.scorers import _PenalisedScorer as _PenalisedScorer
from decispec.sklearn.scorers import loss_scorer, penalised_scorer

__all__ = ["DecisionClassifier", "loss_scorer", "penalised_scorer"]
