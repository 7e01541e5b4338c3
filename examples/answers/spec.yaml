# The one span of a passage that answers a question. A row has a probability for each first token and width.
decispec: 1
name: answers
scores: {kind: marginals}
output:
  kind: spans
  labels: [answer]
  constraints: [{kind: count, name: one answer, min: 1, max: 1}]
loss: {kind: hamming}
