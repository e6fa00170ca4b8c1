"""Files are replaced whole, with the right permissions."""

import pytest

from solvi_engine.atomic import overwrite, replacing


def test_the_mode_is_for_a_new_file_only(tmp_path):
    file, link = tmp_path / "settings.json", tmp_path / "link"
    overwrite(file, b"one", mode=0o600)
    assert file.stat().st_mode & 0o777 == 0o600
    file.chmod(0o640)
    link.symlink_to(file)
    overwrite(link, b"two", mode=0o600)
    assert (file.read_bytes(), file.stat().st_mode & 0o777, link.is_symlink()) == (b"two", 0o640, True)


def test_a_failure_leaves_what_was_there(tmp_path):
    (file := tmp_path / "kept").write_text("old")
    with pytest.raises(OSError, match="disk full"), replacing(file) as temporary:
        temporary.write_text("half")
        raise OSError("disk full")
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {"kept": "old"}
