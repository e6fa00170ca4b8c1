"""The Jev protocol over HTTP."""

from fastapi import APIRouter

import solvi_engine as sv


def router(workspace: sv.Workspace) -> APIRouter:
    return APIRouter(prefix="/v1")
