"""Frames and files in, decisions out."""
