import pytest
from support.synthetic_job import SyntheticJob


@pytest.fixture
def job(tmp_path):
    return SyntheticJob(tmp_path / "job.ltrace")
