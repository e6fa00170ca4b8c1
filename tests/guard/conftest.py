import runpy
from pathlib import Path

import pytest

BANK = Path(__file__).with_name("bank.py")


@pytest.fixture
def bank(tmp_path, monkeypatch):
    """Makes a fresh guard, as a restart would. Its payments are lines of a file, so every process sees them."""
    monkeypatch.chdir(tmp_path)

    def make(storage=None, **options):
        return runpy.run_path(str(BANK))["make"](storage, **options)

    make.file = str(BANK)
    make.paid = lambda: (tmp_path / "paid").read_text().splitlines() if (tmp_path / "paid").exists() else []
    return make
