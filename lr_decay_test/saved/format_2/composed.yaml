format_version: 1
type: product
schedule:
  type: clip
  schedule:
    type: chain
    schedules:
    - type: warmup
      schedule:
        type: cosine
        learning_rate: 0.1
        decay_steps: 60
        alpha: 0.0
      steps: 4
      start: 0.02
    - type: cosine_restarts
      learning_rate: 0.1
      first_decay_steps: 7
      t_mul: 2.0
      m_mul: 1.0
      alpha: 0.0
    boundaries:
    - 30
  min: null
  max: 0.09
factor: 0.5
