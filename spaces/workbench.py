"""The Docker variant's entry point: the demo workspace, behind a login."""

import os
import sys

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_workbench.launch import serve_workbench
from solvi_workbench.showcase.demo import begin


def launch() -> None:
    host = os.environ.get("SOLVI_HOST", "127.0.0.1")
    try:
        with sv.Workspace(os.environ.get("SOLVI_WORKSPACE", "workspace")) as workspace:
            if not workspace.accounts.exist():
                if not (password := os.environ.get("SOLVI_ADMIN_PASSWORD")):
                    raise InputError("Set the secret SOLVI_ADMIN_PASSWORD: it is the password of the account “admin”.")
                workspace.accounts.add("admin", "admin", password)
            port, public_url = int(os.environ.get("PORT", "7860")), os.environ.get("SOLVI_PUBLIC_URL")
            serve_workbench(workspace, host, port, public_url, lambda: begin(workspace), is_demo=True)
    except sv.SolviError as error:
        sys.exit(str(error))
