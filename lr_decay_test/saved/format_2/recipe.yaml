format_version: 1
type: warmup_stable_decay
peak: 0.1
total_steps: 100
warmup_steps: 10
decay_steps: 20
shape: 1-sqrt
end: 0.0
