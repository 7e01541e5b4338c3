# The costs are made up, to show the method. This is no medical advice.
decispec: 1
name: Biopsy triage
scores: {kind: probabilities}
output:
  kind: choice
  labels: [benign, malignant]
  actions: [discharge, treat, review]
loss:
  kind: matrix
  rows: actions
  values:
    discharge: {benign: 0, malignant: 20}
    treat: {benign: 4, malignant: 0}
    review: {benign: 1, malignant: 1}
table: {id: id, scores: "p_{label}", truth: label}
expect:
  - {scores: [0.7, 0.3], decision: review}
