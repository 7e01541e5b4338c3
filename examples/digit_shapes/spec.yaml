decispec: 1
name: Digits by shape
scores: {kind: logits}
output:
  kind: hierarchy
  edges:
    digit:
      curved:
        looped: {closed: [0, 8], tailed: [6, 9]}
        open: [2, 3, 5]
      straight:
        stroke: [1, 7]
        4:
  labels: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
  predict: node_set
loss: {kind: hf_beta, beta: 1}
table: {scores: "logit_{label}", truth: digit}
