decispec: 1
scores: {kind: probabilities}
output:
  kind: hierarchy
  edges: {file: animal_edges.csv}
  labels: [cat, dog, owl, hen]
  predict: node_set
  constraints: [{kind: count, max: 4}]
loss: {kind: hf_beta, beta: 2, root: ignored}
deployed: {kind: expected_information, lambda: 0.5}
