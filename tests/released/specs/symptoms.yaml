decispec: 1
scores: {kind: samples}
output: {kind: subset, labels: [cough, fever, rash]}
loss: {kind: hamming, false_positive: 2, false_negative: {cough: 1, fever: 3, rash: 5}}
deployed: {kind: componentwise}
