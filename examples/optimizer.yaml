name: adamw
learning_rate:
  type: warmup_stable_decay
  peak: 2e-2
  warmup_steps: 10%
  decay_steps: 40%
max_grad_norm: 1.0
weight_decay: 0.01
decay_biases_and_norms: false
strategy:
  gradient_merge_steps: 2
  loss_scale: true
