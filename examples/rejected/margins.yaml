decispec: 1
scores: {kind: margins, positive: malignant}
output: {kind: choice, labels: [benign, malignant]}
loss: {kind: matrix, rows: actions, values: [[0, 20], [4, 0]]}
table: {id: id, scores: margin, truth: label}
