# Entities from a tokenised batch. The score file holds each piece's word and characters beside its logits.
decispec: 1
name: entities
scores: {kind: logits, assume: independent}
output:
  kind: sequence
  labels: [O, B-MISC, I-MISC, B-PER, I-PER, B-ORG, I-ORG, B-LOC, I-LOC]
  scheme: iob2
loss:
  kind: spans
  false_negative: {PER: 4, ORG: 1, LOC: 1, MISC: 1}  # a person is kept from a probability of 1/5 on
