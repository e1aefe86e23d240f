import pytest

from build_support import cuda


@pytest.fixture(scope="session")
def toolkit():
    found, reason = cuda.find()
    if found is None:
        pytest.skip(reason)
    return found
