import os
from pathlib import Path

import pytest

from harness.site import Site


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("CELLCUT_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the public data sets: set CELLCUT_DATA to their folder (see docs/benchmarks.md)")
    return Path(folder).resolve()


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as site:
        yield site
