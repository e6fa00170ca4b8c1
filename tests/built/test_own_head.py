import subprocess
import sys

import pytest

import solvi_engine as sv
from solvi_engine.heads import Head, fit_head, load_head, register_head
from solvi_workbench.data import refunds


class Modest(Head):
    def weights(self, rows, answers, scores):
        return None


def test_a_registered_head_is_fitted_stored_and_loaded(workspace):
    register_head(
        "modest", lambda *a, **k: Modest(**vars(fit_head(*a, **k))), lambda stored: Modest(**vars(load_head(stored)))
    )
    options = {"max_error": 0.2, "name": "r", "storage": workspace}
    with pytest.raises(sv.SolviError, match="No head is registered as “other”"):
        sv.build("decision", refunds.examples(600), head="other", **options)
    system = sv.build("decision", refunds.examples(600), head="modest", **options)
    alone = [d for d in system.ask_many(refunds.examples(50, first=9_000)) if d.by == "s1"]
    assert alone and all("Weighed most" not in d.why for d in alone)
    with sv.Workspace(workspace.folder) as later:
        assert later.replay().ok
    code = f"import solvi_engine as sv; sv.Workspace({str(workspace.folder)!r}).system('r').ask({{}})"
    assert (
        "No head is registered" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )
