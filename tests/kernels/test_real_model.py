"""The serving example with the published weights, which it downloads."""


def test_greedy_tokens_equal_those_of_unpaged_decoding(run_python):
    done = run_python(
        "import sys; sys.argv[1:] = ['--check']; from examples.serving import serve; serve.main()"
    )
    assert "Paris" in done.stdout and "The tokens equal those of unpaged decoding." in done.stdout
