"""What is fitted to labelled scores: a calibration, and the choice of a checkpoint."""
