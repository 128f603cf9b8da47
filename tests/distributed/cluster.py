"""Runs a function in each process of a small JAX cluster."""

import multiprocessing
import os
import signal
import traceback
from contextlib import suppress

import jax
import numpy as np
from jax.sharding import PartitionSpec as P

from examples.distributed.train_gpt import free_loopback_address

# JAX is imported once, and has no threads until it has a backend.
_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["jax", "jax.numpy", "pytest", "examples.distributed.train_gpt"])


def _member(function, pipe, address, process, count, devices, variables):
    try:
        os.environ.update(variables)
        jax.config.update("jax_platforms", "kiln")
        jax.config.update("jax_num_cpu_devices", devices)
        jax.distributed.initialize(address, count, process, coordinator_bind_address=address)
        pipe.send((function(process), None))
    except BaseException:
        pipe.send((None, traceback.format_exc()))
    pipe.recv()  # Stays until all have answered, since the others may still need it.


def run_cluster(function, processes=2, devices=1, lost=(), **variables):
    """Returns function(process) from each process but the `lost` ones, which never answer."""
    address, members = free_loopback_address(), []
    try:
        for process in range(processes):
            pipe, far_end = _context.Pipe()
            arguments = function, far_end, address, process, processes, devices, variables
            members.append((_context.Process(target=_member, args=arguments), pipe))
            members[-1][0].start()
            far_end.close()
        results = []
        for process, (_, pipe) in enumerate(members):
            if process not in lost:
                assert pipe.poll(240), f"process {process} hangs"
                result, error = pipe.recv()
                assert error is None, f"process {process}: {error}"
                results.append(result)
        return results
    finally:
        for member, _ in reversed(members):
            with suppress(ProcessLookupError):
                os.kill(member.pid, signal.SIGKILL)
            member.join()


def on_each_device(body, array):
    """Gives device d `array[d]`, and returns this process's results by device."""
    mesh = jax.sharding.Mesh(np.array(jax.devices()), ("i",))
    divided = jax.make_array_from_callback(array.shape, jax.NamedSharding(mesh, P("i")), array.__getitem__)
    mapped = jax.shard_map(
        lambda x: body(x[0])[None], mesh=mesh, in_specs=P("i"), out_specs=P("i"), check_vma=False
    )
    shards = jax.jit(mapped)(divided).addressable_shards
    return {shard.index[0].start or 0: np.asarray(shard.data)[0] for shard in shards}
