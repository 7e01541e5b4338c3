decispec: 1
scores: {kind: log_odds, positive: ill, calibration: {version: 1, kind: temperature, temperature: 1.5}}
output: {kind: choice, labels: [well, ill], actions: [discharge, treat, scan]}
loss: {kind: matrix, rows: actions, values: [[0, 3], [1, 0], [0.9, 0.9]]}
guarantee:
  confidence: 0.9
  rates:
    - {name: caught, of: {action: [treat, scan]}, among: {label: ill}, min: 0.95}
    - {name: precision, of: {label: ill}, among: {action: treat}, min: 0.8}
policy: {file: clinic.json}
