"""The nine decay functions of `tf.compat.v1.train`, with its signatures and name scopes."""
