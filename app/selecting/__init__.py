"""Choosing among checkpoints by a penalised scoring rule."""
