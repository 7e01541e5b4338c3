decispec: 1
scores: {kind: probabilities, positive: bad}
params: {lgd: 0.6}
inputs:
  amount: {min: 0}
  region: {values: [north, south]}
output:
  kind: choice
  labels: [good, bad]
  actions: [approve, refer, decline]
  constraints: [{kind: forbid, action: approve, when: "amount > 1900 and region == 'south'"}]
loss: {kind: matrix, rows: actions, values: [[0, lgd * amount], [40, 40], [0.2 * amount, 0]]}
batch:
  - {kind: capacity, action: refer, per: region, max_share: 0.1}
  - {kind: budget, spend: {approve: lgd * amount * p(bad)}, max: 30000}
  - {kind: parity, action: approve, by: region, max_difference: 0.01}
policy: {file: loans.json}
