name: momentum
learning_rate: {type: one_cycle, peak: 0.2}
momentum: {type: one_cycle, start: 0.95, peak: 0.85, end: 0.95}
weight_decay: 0.01
decay_biases_and_norms: false
layer_decay:
  factor: 0.5
  top:  # The backbone is frozen for two epochs, while the new head settles.
    type: chain
    boundaries: [2ep]
    schedules:
      - {type: constant, learning_rate: 0}
      - {type: constant, learning_rate: 0.5}
