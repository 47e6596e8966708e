"""The value that formulas compute with on TensorFlow, which keeps their graphs small."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from lr_decay.ops.python import Value, is_number


def cast(tensor: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    return tensor if tensor.dtype == dtype else tf.raw_ops.Cast(x=tensor, DstT=dtype)


def _binary(op: Callable[..., tf.Tensor], reflected: bool = False) -> Callable[..., "Term"]:
    def operator(self: "Term", other: Value) -> "Term":
        own = self.tensor
        other = tf.constant(other, own.dtype) if is_number(other) else Term.of(other).tensor
        return Term(op(x=other, y=own) if reflected else op(x=own, y=other))

    return operator


class Term:
    """A tensor times a factor that is still on the host.

    Products with numbers fold into one op, adding 0 makes none, and the others are raw ops, which
    are quicker than a tensor's operators. With plain tensors the eager call under a gradient tape
    would be slower than TensorFlow's own. Sums are never regrouped: they must stay exact.
    TensorFlow's functions take a Term for a tensor.
    """

    def __init__(self, tensor: tf.Tensor, factor: float = 1, rectified: bool = False) -> None:
        """Stands for `factor * tensor`, or if `rectified` for `factor * max(tensor, 0)`."""
        self._base, self._factor, self._rectified = tensor, factor, rectified
        self._int64: tf.Tensor | None = None

    @staticmethod
    def from_any_dtype(tensor: tf.Tensor) -> "Term":
        term = Term(cast(tensor, tf.float64))
        term._int64 = tensor if tensor.dtype == tf.int64 else None
        return term

    def rectified(self) -> "Term":
        """The larger of this and 0."""
        term = Term(self.tensor, rectified=True)
        term._int64 = self._int64
        return term

    def as_int64(self) -> tf.Tensor:
        """Rounded toward 0. An int64 step is not sent through float64 and back for that."""
        if self._int64 is None:
            return cast(self.tensor, tf.int64)
        return tf.raw_ops.Relu(features=self._int64) if self._rectified else self._int64

    @staticmethod
    def of(value: Value) -> "Term":
        if isinstance(value, Term):
            return value
        return Term(tf.constant(value, tf.float64) if is_number(value) else value)

    @functools.cached_property
    def tensor(self) -> tf.Tensor:
        tensor, factor = self._base, abs(self._factor) if self._rectified else self._factor
        if factor != 1:
            tensor = tf.raw_ops.Mul(x=tensor, y=tf.constant(factor, tensor.dtype))
        if self._rectified:
            # Last, so that TensorFlow fuses these with an exp or a sin that follows.
            tensor = tf.raw_ops.Relu(features=tensor)
            tensor = tf.raw_ops.Neg(x=tensor) if self._factor < 0 else tensor
        return tensor

    def __tf_tensor__(self, dtype: Any = None, name: str | None = None) -> tf.Tensor:
        return tf.convert_to_tensor(self.tensor, dtype, name=name)

    def __mul__(self, other: Value) -> "Term":
        if is_number(other):
            return Term(self._base, self._factor * other, self._rectified)
        x, y = (Term(term.tensor) if term._rectified else term for term in (self, Term.of(other)))
        return Term(tf.raw_ops.Mul(x=x._base, y=y._base), x._factor * y._factor)

    def __truediv__(self, other: Value) -> "Term":
        if is_number(other) and other != 0:
            return Term(self._base, self._factor / other, self._rectified)
        return self._divide(other)

    def __add__(self, other: Value) -> "Term":
        return self if is_number(other) and other == 0 else self._add(other)

    def __sub__(self, other: Value) -> "Term":
        return self if is_number(other) and other == 0 else self._subtract(other)

    def __neg__(self) -> "Term":
        return self * -1

    def __abs__(self) -> "Term":
        return Term(tf.abs(self.tensor))

    def __bool__(self) -> bool:
        raise TypeError("A formula must not branch on a tensor. Use ops.where.")

    __radd__, __rmul__ = __add__, __mul__
    _add, _divide = _binary(tf.raw_ops.AddV2), _binary(tf.raw_ops.RealDiv)
    _subtract, __rsub__ = _binary(tf.raw_ops.Sub), _binary(tf.raw_ops.Sub, reflected=True)
    __rtruediv__ = _binary(tf.raw_ops.RealDiv, reflected=True)
    __pow__, __rpow__ = _binary(tf.raw_ops.Pow), _binary(tf.raw_ops.Pow, reflected=True)
    __mod__, __rmod__ = _binary(tf.raw_ops.FloorMod), _binary(tf.raw_ops.FloorMod, reflected=True)
    __lt__, __le__ = _binary(tf.raw_ops.Less), _binary(tf.raw_ops.LessEqual)
    __gt__, __ge__ = _binary(tf.raw_ops.Greater), _binary(tf.raw_ops.GreaterEqual)
    __eq__, __ne__ = _binary(tf.raw_ops.Equal), _binary(tf.raw_ops.NotEqual)  # type: ignore
    __and__, __or__ = _binary(tf.raw_ops.LogicalAnd), _binary(tf.raw_ops.LogicalOr)
    __xor__, __rshift__ = _binary(tf.raw_ops.BitwiseXor), _binary(tf.raw_ops.RightShift)

    def __floordiv__(self, other: Value) -> "Term":
        # FloorDiv itself is wrong under XLA, where 49 / 49 < 1.
        return Term(tf.round(((self - self % other) / other).tensor))
