import pytest

from nightrec.pipeline.files.options import ReadOptions


@pytest.fixture
def read(tmp_path):
    """Save text or bytes under a name that gives no hint of the format, and read it."""

    def read(reader, content, **options):
        path = tmp_path / "export"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return reader(path, ReadOptions(**options))

    return read
