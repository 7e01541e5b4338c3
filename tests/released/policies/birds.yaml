decispec: 1
scores: {kind: logits}
output: {kind: shortlist, labels: [wren, robin, tit, finch], constraints: [{kind: count, max: 3}]}
loss: {kind: hamming, false_negative: 2}
guarantee: {confidence: average, rates: [{of: covered, min: 0.9}]}
policy: {file: birds.json}
