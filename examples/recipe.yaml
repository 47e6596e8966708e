type: warmup_cosine
peak: 3e-4
warmup_steps: 5%
