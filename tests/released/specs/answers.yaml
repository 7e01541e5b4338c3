# These names are text, though YAML could read them as a boolean and as numbers.
decispec: 1
scores: {kind: log_probabilities, tolerance: 0.02}
output: {kind: choice, labels: [no, 010, 1.10]}
loss: {kind: zero_one}
table: {scores: [first, second, third]}
deployed: {kind: argmax}
scoring: {entropy: "1 - sum(p**2)", penalty: 2, require: [superior]}
