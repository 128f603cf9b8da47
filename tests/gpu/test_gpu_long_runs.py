"""Ctrl-C and a full GPU. A failure may be a hang, so each test has a process of its own."""


def test_ctrl_c_stops_endless_loops(run_python):
    run_python(
        """
        import os, signal, threading
        import kiln
        from jax import lax

        def count_to(limit, size=2, body=jnp.flip):
            '''Endless if the limit is negative.'''
            step = lambda x: (body(x) + 1) % 100_000
            return lax.while_loop(lambda x: x[0] != limit, step, jnp.zeros(size, int))

        def interrupt(action):
            try:
                threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
                action()
            except KeyboardInterrupt:
                return
            raise AssertionError("nothing was raised")

        def is_cancelled(array):
            try:
                array.block_until_ready()
            except jax.errors.JaxRuntimeError as error:
                return "CANCELLED" in str(error)

        signal.signal(signal.SIGINT, signal.default_int_handler)  # A test runner may ignore it.
        double = jax.jit(lambda x: 2 * x)
        in_thread = count_to
        in_block = lambda limit: count_to(limit, 100)
        nested = lambda limit: count_to(limit, 100, lambda x: count_to(jnp.minimum(limit, 1), 100) + x - 1)
        of_launches = lambda limit: count_to(limit, 100_000)
        for function in in_thread, in_block, nested, of_launches:
            loop = jax.jit(function)
            finished = double(loop(5))
            results = []
            def run():
                results.append(loop(-1))
                results.append(double(results[0]))
                results[1].block_until_ready()
            interrupt(run)
            assert all(map(is_cancelled, results))
            assert np.all(np.asarray(finished) == 10) and np.all(np.asarray(loop(7)) == 7)

        # These are long enough to look at the signal, which must have been withdrawn.
        assert jax.jit(in_block)(20_000).tolist() == 100 * [20_000]
        loaded = kiln.compile(in_thread, 0, target="emulator")
        interrupt(lambda: loaded(-1))
        assert loaded(99_999).tolist() == [99_999, 99_999]

        left_running = jax.jit(in_block)(-1)
        """
    )


def test_a_full_gpu_names_the_largest_buffers_and_recovers(run_python):
    done = run_python(
        """
        kept = jnp.ones(3 << 18)
        try:
            jax.jit(lambda x: jnp.sort(jnp.outer(x, x))[0])(kept).block_until_ready()
        except jax.errors.JaxRuntimeError as error:
            print(error)
        assert kept.sum() == 3 << 18
        """
    )
    assert all(words in done.stdout for words in ["RESOURCE_EXHAUSTED", "3.00 MiB", "2.25 TiB", "sort"])
