"""The validator: rules on a spec, audits of its scores, and the theory of scoring rules."""
