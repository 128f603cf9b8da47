"""An executable past Protobuf's 2 GiB runs, and refuses to be saved. FULL_SIZE=1 runs this."""

import os

import jax
import numpy as np
import pytest
from jax.experimental import serialize_executable


@pytest.mark.skipif(not os.environ.get("FULL_SIZE"), reason="it takes gigabytes")
def test_an_executable_of_2_gib_is_not_serialized():
    table = np.arange(2**29, dtype=np.int32)
    compiled = jax.jit(lambda i: jax.lax.dynamic_slice(table, [i], [1])).lower(0).compile()
    with pytest.raises(jax.errors.JaxRuntimeError, match="2 GiB or more cannot be serialized"):
        serialize_executable.serialize(compiled)
    assert compiled(2**29 - 1) == 2**29 - 1
