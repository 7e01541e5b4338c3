# What a request to a voice assistant asks for, and its slots. Each head's best answer need not fit the other's.
decispec: 1
name: assistant
heads:
  intent:
    scores: {kind: log_probabilities}
    output: {kind: choice, labels: [music, travel, weather]}
    loss: {kind: zero_one}
    weight: 2  # a wrong intent costs as much as two wrong tags
  slots:
    scores: {kind: log_probabilities}
    output: {kind: sequence, labels: [B-city, B-day, B-song, I-city, I-song, O], scheme: iob2}
    loss: {kind: hamming}
constraints:
  - {kind: implies, name: a song is music, if: slots.B-song, then: intent.music}
  - {kind: implies, name: a trip has a city, if: intent.travel, then: slots.B-city}
  - {kind: excludes, name: music has no city, of: [intent.music, slots.B-city]}
  - {kind: excludes, name: music has no day, of: [intent.music, slots.B-day]}
