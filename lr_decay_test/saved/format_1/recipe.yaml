format_version: 1
type: warmup
schedule:
  type: cooldown
  schedule:
    type: constant
    learning_rate: 0.1
  at: 70
  steps: 20
  shape: 1-sqrt
  end: 0.0
steps: 10
start: 0.0
