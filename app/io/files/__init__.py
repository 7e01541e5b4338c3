"""Score files in, decisions out."""
