"""A policy in an ONNX file, called on the host from inside `jit` and `vmap`."""

import hashlib
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from numpy.typing import NDArray

from fly.errors import InputError


class OnnxPolicy:
    """An ONNX model that maps a batch of float32 observations to a batch of actions.

    It is given one observation at a time, so its batch size may be fixed at 1.
    """

    def __init__(self, file: Path) -> None:
        try:
            import onnxruntime
        except ImportError:
            raise InputError("An ONNX policy needs the extra robot: flyloop[robot].") from None
        options, contents = onnxruntime.SessionOptions(), file.read_bytes()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        try:
            self._session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
        except Exception as error:  # Its errors have no common base class.
            raise InputError(f"{file} can't be read as ONNX: {error}") from None
        given, made = self._session.get_inputs(), self._session.get_outputs()[0]
        plain = [x.type == "tensor(float)" and len(x.shape) == 2 for x in (*given, made)]
        if plain != [True, True] or not all(isinstance(x.shape[1], int) for x in (*given, made)):
            raise InputError(f"{file} must take one float32 batch of vectors, and give another.")
        self._name, self.inputs, self.outputs = given[0].name, given[0].shape[1], made.shape[1]
        self.digest = hashlib.sha256(contents).hexdigest()

    def __call__(self, observation: Float[Array, " input"]) -> Float[Array, " output"]:
        result = jax.ShapeDtypeStruct((self.outputs,), jnp.float32)
        return jax.pure_callback(self._run, result, observation, vmap_method="expand_dims")

    def _run(self, observations: Array) -> NDArray:
        rows = np.asarray(observations).reshape(-1, 1, self.inputs)
        actions = [self._session.run(None, {self._name: row})[0] for row in rows]
        return np.reshape(actions, (*observations.shape[:-1], self.outputs))
