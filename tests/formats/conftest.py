import pytest

from skbk import Network


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as the content of a file with some ending."""

    def read(content, ending):
        path = tmp_path / f"sample.{ending}"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Network.read(path)

    return read
