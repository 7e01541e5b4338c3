# Four images make a PIN in which no digit repeats.
decispec: 1
name: PIN
scores: {kind: marginals}
output:
  kind: matching
  cover: rows
  rows: [first, second, third, fourth]
  columns: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
loss: {kind: hamming}
