"""The nine decay functions of `tf.compat.v1.train`, with its signatures and name scopes.

Their rates read a step of their own and not the optimizer's, as stateful schedulers do. What keeps
such a rate alive in an optimizer is here too, and imports no framework: `tracing`, `standstill`
and `tf_keras`.
"""
