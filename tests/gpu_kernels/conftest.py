import os


def pytest_addoption(parser):
    parser.addoption("--warp-size", default="32", help="32 as on NVIDIA's GPUs, or 64 as on AMD's")


def pytest_configure(config):
    os.environ["KILN_EMULATOR_WARP_SIZE"] = config.getoption("warp_size")
