"""Speed and accuracy beside the peers. Run `python -m benchmarks` in the project's folder."""
