# The costs are made up, to show the method.
decispec: 1
name: Loans
scores: {kind: probabilities, positive: bad}
params: {lgd: 0.6, margin: 0.2, review: 70}
inputs:
  amount: {min: 100, max: 5000}
output:
  kind: choice
  labels: [good, bad]
  actions: [approve, refer, decline]
loss:
  kind: matrix
  rows: actions
  values:
    approve: {good: 0, bad: lgd * amount}
    refer: {good: review, bad: review}
    decline: {good: margin * amount, bad: 0}
table: {id: id, scores: p_bad, truth: outcome}
