"""The Python examples in the first release's docs still run."""

import json
import re
from pathlib import Path

import pytest
from forking import run_python

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
RELEASED = json.loads((HERE / "stored" / "examples.json").read_text(encoding="utf-8"))
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
TODAY = [re.findall(r"```python\n(.*?)```", page.read_text(), re.S) for page in PAGES]


@pytest.mark.parametrize("page", RELEASED)
def test_the_released_examples_run(page, tmp_path):
    if any(examples[: len(RELEASED[page])] == RELEASED[page] for examples in TODAY):
        pytest.skip("today's docs have the same examples, and test_docs.py runs them")
    (tmp_path / "example.py").write_text("\n".join(RELEASED[page]))
    done = run_python("example.py", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
