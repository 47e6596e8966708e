type: warmup_cosine
peak: 3e-4
steps_per_epoch: 625
total_steps: 90ep
warmup_steps: 5%
