"""Every file is written whole, or the earlier one stays."""

import os

import pytest

from iarc_plugin.files import replacing
from tests.formats import cases

resource = pytest.importorskip("resource")

WRITERS = {
    "explainer": lambda: cases.table_explainer().save,
    "laws": lambda: cases.EVERY_KIND_OF_LAW.save,
    "page": lambda: cases.table_result().to_html,
    "incidents": lambda: cases.incidents_result().to_html,
}


@pytest.mark.parametrize("kind", WRITERS)
def test_a_full_disk_leaves_the_earlier_file(kind, tmp_path):
    write, path = WRITERS[kind](), tmp_path / "file"
    write(path)
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            write(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == before


def test_a_link_and_the_permissions_stay(tmp_path):
    path, link = tmp_path / "file", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    with replacing(link) as file:
        file.write(b"new")
    assert link.is_symlink() and path.read_bytes() == b"new" and path.stat().st_mode & 0o777 == 0o600


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with replacing(pipe) as file:
            file.write(b"page")
        assert reader.read() == b"page" and pipe.is_fifo()
