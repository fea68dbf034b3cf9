import pytest
from threadpoolctl import threadpool_limits

from tests.models.tabular.passengers import reopened


@pytest.fixture(scope="package", autouse=True)
def _one_thread():
    """For tables this small, OpenMP's threads only spin."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def agrees(tmp_path_factory):
    """Gives the loaded checkpoint of a model, once it has answered `rows` as the original does."""
    path = tmp_path_factory.mktemp("imported") / "model.safetensors"
    return lambda original, rows: reopened(original, rows, path)
