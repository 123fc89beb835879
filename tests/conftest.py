import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="session")
def one_blas_thread():
    """The matrices are small, and parallel test processes would fight over the cores."""
    with threadpool_limits(1):
        yield
