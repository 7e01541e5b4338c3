decispec: 1
scores: {kind: logits}
output:
  kind: hierarchy
  edges: [thing/tool/mouse, thing/tool/pen, thing/animal/mouse]
  labels: [thing/tool/mouse, pen, thing/animal/mouse]
  predict: node
loss: {kind: wu_palmer}
deployed: {kind: information_threshold, at: 0.3}
