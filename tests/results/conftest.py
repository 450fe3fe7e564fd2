import pytest

from results import toy_results as toy


@pytest.fixture(scope="session")
def alga(tmp_path_factory):
    """The toy proteome's results, for tests that only read them."""
    folder = tmp_path_factory.mktemp("alga")
    toy.write(folder)
    return folder
