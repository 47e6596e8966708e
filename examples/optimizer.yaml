name: adamw
learning_rate:
  type: warmup_stable_decay
  peak: 2e-2
  warmup_steps: 10%
  decay_steps: 40%
total_steps: 12ep      # in updates, as is steps_per_epoch, which the program supplies
max_grad_norm: 1.0
weight_decay: 0.01
exclude_from_weight_decay: [bias]
strategy:
  gradient_merge_steps: 2
  loss_scale: true
