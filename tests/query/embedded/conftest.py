import pytest

from tests.query.studio import open_studio


@pytest.fixture
async def studio(tmp_path, real_workers):
    """Of its models, only the dependency parser is real."""
    async with open_studio(tmp_path, real_workers) as opened:
        yield opened
