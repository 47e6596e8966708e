"""The wrappers that `build_optimizer` can put around a Keras optimizer, one to a file."""
