import pytest

from tests.site import Site


@pytest.fixture
def shop(sqlite_url, tmp_path):
    """A site for what does not depend on the database."""
    return Site(sqlite_url, tmp_path)
