"""These tests run on the emulator unless --platforms names a GPU, with stock XLA's CPU beside it."""

import os

import pytest


def pytest_addoption(parser):
    parser.addoption("--sample", type=int, default=1, help="run only every n-th test")


@pytest.hookimpl(trylast=True)
def pytest_configure(config):
    platform = config.getoption("platforms")
    os.environ["JAX_PLATFORMS"] = f"{'kiln_emulator' if platform == 'kiln' else platform},cpu"
    os.environ["JAX_ENABLE_X64"] = "1"


def pytest_collection_modifyitems(config, items):
    items[:] = items[:: config.getoption("sample")]
