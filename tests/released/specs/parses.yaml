decispec: 1
scores: {kind: utilities}
output:
  kind: tree
  roots: one
  projective: true
  labels: [subj, obj]
  constraints: [{kind: count, of: [subj], per: head, max: 1}]
