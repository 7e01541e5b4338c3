"""What a calibration or a policy records of the rows that it was fitted on. No decision depends on it."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from decispec.spec.fields import ByName, Model, Share, Whole

_Sum = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]


class RowsDigest(Model):
    """Tells the rows again, in any order."""

    scores: _Sum
    """The sum of a hash of each row's scores."""
    labelled: _Sum | None = None
    """The same, of the scores with their truth."""
    sketch: Annotated[str, Field(pattern=r"^([0-9a-f]{12}[123])*$")]
    """The least of those hashes, each followed by how often it occurs. 3 stands for more, too."""


class FittedOn(Model):
    """What `decispec calibrate` records."""

    rows: Annotated[Whole, Field(ge=1)]
    """How many there were; under weights, how many equal ones they are worth."""
    shares: ByName[Share] | None = None
    """How often each label was true."""
    mean_probabilities: ByName[Share] | None = None
    """Of each label, once calibrated."""
    digest: RowsDigest | None = None
