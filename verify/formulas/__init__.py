"""The cut-offs of a choice as formulas. `deriving` and all that it imports run in a child process."""
