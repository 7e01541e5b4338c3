# Named entities from a token classifier. The likeliest tag of each word need not form valid spans; these decisions do.
decispec: 1
name: named-entities
scores: {kind: logits}
output:
  kind: sequence
  labels: {file: config.json}  # the model's own id2label
  scheme: iob2
loss: {kind: hamming}
table: {id: sentence, position: position}
