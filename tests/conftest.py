import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.infrastructure.plugin"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Without keys, boto3 would ask the cloud's metadata address.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# A shell starts background jobs with SIGINT ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Only a power cut could show the difference, and waiting for the disk took half of some tests' time.
# The commands and operators that tests start as processes still wait for it.
os.fsync = lambda descriptor: None


@pytest.fixture(scope="session")
def shared_data():
    if not (folder := os.environ.get("DOGMA_TEST_DATA")):
        pytest.skip("DOGMA_TEST_DATA names no folder of public test files")
    return Path(folder)
