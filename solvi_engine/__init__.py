"""Decisions you can check. `__init__.pyi` lists the names; each loads its module when it is first used."""

from solvi_engine.core.exports import load_on_use

__getattr__, __dir__ = load_on_use(globals())
