decispec: 1
scores:
  kind: potentials
  transitions: {file: entity_steps.csv}
  start: [0.5, 0, -inf]
  end: {O: 0.25, B-PER: 0, I-PER: 0}
output:
  kind: sequence
  labels: {file: entity_config.json}
  scheme: iob2
  constraints:
    - {kind: count, of: [B-PER], per: label, max: 1}
    - {kind: transitions, name: full names, forbid: [[B-PER, O]], start: [O, B-PER], end: [O, I-PER]}
    - {kind: transitions, allow: [[O, O], [O, B-PER], [B-PER, I-PER], [I-PER, I-PER], [I-PER, O]]}
    - {kind: pattern, name: short names, regex: "O* (B-PER I-PER I-PER?)? O*"}
loss: {kind: zero_one}
table: {id: sentence, position: word, lengths: words}
