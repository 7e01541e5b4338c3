decispec: 1
name: Traits of a digit
scores: {kind: marginals, assume: independent}
output:
  kind: subset
  labels: [even, odd, prime, square, large, loop]
  constraints:
    - {kind: count, name: even or odd, of: [even, odd], min: 1, max: 1}
    - {kind: excludes, name: no prime is a square, of: [prime, square]}
    - {kind: excludes, name: no prime has a loop, of: [prime, loop]}
loss: {kind: f_beta, beta: 1, empty: 1}
table: {scores: "p_{label}", truth: "y_{label}"}
