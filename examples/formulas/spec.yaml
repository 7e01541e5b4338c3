# The parse of a formula such as n + n * n, from a model that scores each arc alone.
decispec: 1
name: Formulas
scores: {kind: logits}
output:
  kind: tree
  roots: one
  projective: true
  constraints:
    - {kind: count, name: at most two operands, per: head, max: 2}
loss: {kind: hamming}
