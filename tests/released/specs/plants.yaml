decispec: 1
scores: {kind: ranking_scores}
output:
  kind: hierarchy
  edges: {plant: {tree: [oak, elm], herb: [mint]}}
  labels: [oak, elm, mint]
  predict: leaf
loss: {kind: zero_one}
