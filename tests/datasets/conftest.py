import pytest


@pytest.fixture
def write(tmp_path):
    """Save text or bytes exactly as given, and return the path."""

    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
