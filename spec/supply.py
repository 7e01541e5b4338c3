"""What each kind of score supplies. Outputs and losses state which supplies they can use."""

from __future__ import annotations

from enum import Enum
from typing import Literal, NamedTuple


class Supply(Enum):
    """What scores tell, once their declared transform is applied."""

    DISTRIBUTION = "a distribution over the last axis"
    MARGINALS = "a probability for each label or pair"
    ORDER = "an order only"
    VALUES = "the value of each action or part"
    CHAIN = "a distribution over sequences"
    DRAWS = "joint draws of the true set"

    @property
    def has_probabilities(self) -> bool:
        return self in (Supply.DISTRIBUTION, Supply.MARGINALS, Supply.CHAIN, Supply.DRAWS)

    @property
    def is_joint(self) -> bool:
        """Whether it tells how the parts of an output vary together."""
        return self in (Supply.CHAIN, Supply.DRAWS)

    @property
    def can_be_calibrated(self) -> bool:
        return self in (Supply.DISTRIBUTION, Supply.MARGINALS, Supply.ORDER)


class ScoreKind(NamedTuple):
    """What the language knows of a kind of score."""

    supply: Supply
    meaning: str  # what the scores are read as, in the words of `check`
    sums_to_one: bool = False
    fits_one_column: bool = False  # of a choice between two labels


ScoreName = Literal[
    "probabilities",
    "log_probabilities",
    "logits",
    "marginals",
    "log_odds",
    "margins",
    "ranking_scores",
    "utilities",
    "costs",
    "potentials",
    "samples",
]

SCORE_KINDS: dict[ScoreName, ScoreKind] = {
    "probabilities": ScoreKind(
        Supply.DISTRIBUTION, "probabilities, as they are", sums_to_one=True, fits_one_column=True
    ),
    "log_probabilities": ScoreKind(Supply.DISTRIBUTION, "probabilities after exp", sums_to_one=True),
    "logits": ScoreKind(Supply.DISTRIBUTION, "probabilities after a softmax"),
    "marginals": ScoreKind(Supply.MARGINALS, "a probability for each part, as they are"),
    "log_odds": ScoreKind(Supply.MARGINALS, "probabilities after a sigmoid", fits_one_column=True),
    "margins": ScoreKind(Supply.ORDER, "an order", fits_one_column=True),
    "ranking_scores": ScoreKind(Supply.ORDER, "an order"),
    "utilities": ScoreKind(Supply.VALUES, "values to be maximised"),
    "costs": ScoreKind(Supply.VALUES, "values to be minimised"),
    "potentials": ScoreKind(Supply.CHAIN, "a chain CRF"),
    "samples": ScoreKind(Supply.DRAWS, "draws from the joint distribution"),
}
