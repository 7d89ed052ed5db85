from types import SimpleNamespace

import pytest

from nightrec.pipeline import loader
from nightrec.pipeline.files.options import ReadOptions


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Save text or bytes under a name that gives no hint of the format, and read it."""
    path = tmp_path_factory.mktemp("files") / "export"

    def read(kind, content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        sheet, contents = loader.read(kind, path, ReadOptions(**options))
        return SimpleNamespace(**vars(contents), bad=sheet.bad)

    return read
