decispec: 1
name: refunds
scores:
  kind: probabilities
  positive: fraud
  calibration: {file: platt.json}
  prior: {trained: {honest: 500, fraud: 500}, deployed: {honest: 0.9, fraud: 0.1}}
output: {kind: choice, labels: [honest, fraud], actions: {file: refund_actions.txt}}
inputs: [amount]
loss:
  kind: matrix
  rows: actions
  values:
    pay: {honest: 0, fraud: amount}
    refuse: {honest: 15 + 0.1 * amount, fraud: 0}
    review: {honest: 4, fraud: "min(4, amount)"}
ties: last
batch:
  - {kind: capacity, name: desk, action: review, min: 1, max: 3, max_share: 0.25}
  - {kind: budget, name: goodwill, spend: {refuse: amount, review: 1}, max: 150}
table: {id: customer, scores: "p_{label}", truth: outcome}
deployed: {kind: threshold, at: 0.5, label: fraud, actions: {honest: pay, fraud: refuse}, max_regret: 2}
training: {loss: cross_entropy, class_weights: balanced, resampled: true}
expect:
  - {name: a small sum, scores: 0.01, inputs: {amount: 5}, decision: pay}
ignore: [action-never-optimal]
