"""What the workbench's commands, server and pages use of the engine, beyond the names in `solvi_engine` itself.

`public.pyi` lists the names. Each loads its module on first use, so that a command pays only for what it needs.
"""

from solvi_engine.core.exports import load_on_use

__getattr__, __dir__ = load_on_use(globals())
