"""Several processes on this machine."""

import os
import signal
import socket
import struct
import time
from contextlib import suppress
from pathlib import Path

import jax
import numpy as np
import pytest
from jax import lax
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

from examples.distributed import train_gpt
from tests.distributed.cluster import on_each_device, run_cluster

ONES = np.ones((3, 8), np.float32)


def own_sockets():
    for name in os.listdir("/proc/self/fd"):
        with suppress(OSError):
            if os.readlink(f"/proc/self/fd/{name}").startswith("socket:"):
                with socket.socket(fileno=os.dup(int(name))) as each:
                    if each.family in (socket.AF_INET, socket.AF_INET6):
                        yield each


def tcp_bytes_sent():
    """As the kernel counts them: tcpi_bytes_sent, less tcpi_bytes_retrans."""
    infos = [
        s.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 216)
        for s in own_sockets()
        if s.type == socket.SOCK_STREAM
    ]
    return sum(sent - again for sent, again in (struct.unpack_from("QQ", info, 200) for info in infos))


def exchange_in_every_way(process):
    x = np.random.default_rng(0).integers(-99, 99, (4, 4, 6000)).astype(np.float32)
    pairs = [[0, 2], [1, 3]]

    def body(x):
        return jax.numpy.stack(
            [
                lax.psum(x, "i"),
                lax.pmax(x, "i", axis_index_groups=pairs),
                lax.all_gather(
                    lax.psum_scatter(x, "i", scatter_dimension=1, tiled=True), "i", axis=1, tiled=True
                ),
                lax.all_to_all(x, "i", 0, 0),
                lax.ppermute(x, "i", [(0, 3), (3, 1)]),
                lax.fori_loop(
                    0, 5, lambda _, y: lax.ppermute(y, "i", [(i, (i + 1) % 4) for i in range(4)]), x
                ),
            ]
        )

    results = on_each_device(body, x)
    assert list(results) == [2 * process, 2 * process + 1]
    for d, result in results.items():
        permuted = {3: x[0], 1: x[3]}.get(d, 0 * x[0])
        np.testing.assert_array_equal(
            result, [x.sum(0), x[pairs[d % 2]].max(0), x.sum(0), x[:, d], permuted, x[d - 1]]
        )
    here, there = (
        jax.NamedSharding(Mesh(part, "x"), P("x")) for part in np.split(np.array(jax.devices()), 2)
    )
    moved = jax.device_put(jax.device_put(np.arange(4), here) * 2, there) + 1
    assert [shard.data.tolist() for shard in moved.addressable_shards] == [[], [[1, 3], [5, 7]]][process]

    listening = [
        s.getsockname()[0]
        for s in own_sockets()
        if s.type != socket.SOCK_STREAM or s.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN)
    ]
    mapped = [line for line in Path("/proc/self/maps").read_text().splitlines() if "/dev/shm/mpich" in line]
    return listening, mapped, [name for name in os.environ if name.startswith(("PMI_", "FI_"))]


def test_two_processes_of_two_devices_listen_on_loopback_and_leave_nothing():
    for listening, mapped, variables in run_cluster(exchange_in_every_way, devices=2):
        assert listening and set(listening) <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
        assert mapped and all(line.endswith("(deleted)") for line in mapped)
        assert not variables


def bytes_per_step(strategy, processes, blocks):
    """The formulas of docs/distributed.md."""
    parameters = sum(array.size for array in jax.tree.leaves(train_gpt.initial_state(blocks)[0]))
    activations = (4 * blocks + 2) * train_gpt.BATCH * train_gpt.LENGTH * train_gpt.WIDTH
    return (
        2 * (processes - 1) / processes * 4 * (activations if strategy == "tensor-parallel" else parameters)
    )


def train_and_count(_):
    volumes, step = [], train_gpt.Trainer.step

    def counted_step(trainer, tokens):
        before = tcp_bytes_sent()
        loss = jax.block_until_ready(step(trainer, tokens))
        volumes.append(tcp_bytes_sent() - before)
        return loss

    train_gpt.Trainer.step = counted_step
    train_gpt.compare(steps=3, blocks=1)
    return dict(zip(train_gpt.STRATEGIES, volumes[5::3]))  # The last step of each, after those on one device.


def test_the_example_matches_one_device_and_sends_what_the_formula_says():
    # MPICH then uses sockets within the machine too, and the kernel counts their bytes.
    for volumes in run_cluster(train_and_count, MPIR_CVAR_NOLOCAL="1"):
        for name in train_gpt.STRATEGIES:
            assert volumes[name] == pytest.approx(bytes_per_step(name, processes=2, blocks=1), rel=0.02), name


def error_of(body, array=ONES):
    with pytest.raises(jax.errors.JaxRuntimeError) as error:
        on_each_device(body, array)
    return str(error.value)


def psum(x):
    return lax.psum(x, "i")


def die(process):
    on_each_device(psum, ONES)
    if process == 2:
        os.kill(os.getpid(), signal.SIGKILL)
    return error_of(psum), error_of(psum)


def test_a_dead_process_fails_all_others_from_then_on():
    for first, second in run_cluster(die, processes=3, lost=[2]):
        assert "Process 2 has ended" in first
        assert "can no longer communicate" in second


def stall(process):
    jax.devices()
    time.sleep(1000 * process)
    return error_of(psum, ONES[:2])


def test_a_stalled_process_times_out():
    [error] = run_cluster(stall, lost=[1], XLA_FLAGS="--xla_collective_timeout_seconds=1")
    assert "Process 1 did not answer within 1s" in error


def differ(process):
    return error_of(lambda x: psum(x * (2.0 + process)), ONES[:2])


def test_different_programs_fail_in_both_processes():
    for error in run_cluster(differ):
        assert "are running different programs" in error


def fail_in_a_callback(process):
    def check(x):
        assert process == 0, "out of paper"
        return x

    return error_of(lambda x: psum(jax.pure_callback(check, x, x)), ONES[:2])


def test_one_process_s_error_reaches_the_other():
    told, own = run_cluster(fail_in_a_callback)
    assert "Process 1 failed" in told and "out of paper" in own


def lack_mpi(_):
    assert len(on_each_device(lambda x: x + 1, ONES[:2])) == 1
    return error_of(psum, ONES[:2])


def test_only_collectives_need_mpi():
    for error in run_cluster(lack_mpi, KILN_MPI_LIBRARY="/nonexistent/libmpi.so.12"):
        assert "pip install 'kiln-xla[distributed]'" in error


def start_backend(_):
    with pytest.raises(RuntimeError) as raised:
        jax.devices()
    return str(raised.value)


def test_a_failure_to_start_mpi_is_an_exception():
    for error in run_cluster(start_backend, MPIR_CVAR_CH4_OFI_MAX_NICS="not a number"):
        assert "MPI failed" in error
