decispec: 1
scores: {kind: probabilities}
output: {kind: choice, labels: [benign, malignant]}
loss: {kind: matrix, rows: actions, values: [[0, 20], [4, 0]]}
deployed: {kind: argmax}
