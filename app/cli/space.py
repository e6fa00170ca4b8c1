"""The Hugging Face Space."""

from pathlib import Path

import click

from solvi_workbench.cli.common import as_json, print_result

commands = click.Group()


@commands.group()
def space() -> None:
    """Make a Hugging Face Space."""


@space.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--docker", is_flag=True, help="The whole workbench behind a login, instead of the Gradio demo.")
@as_json
def export(folder: Path, docker: bool) -> None:
    """Write a self-contained Space into FOLDER, ready to push."""
    from solvi_workbench.spaces.export import export

    requirements, sdk = export(folder, docker=docker), "docker" if docker else "gradio"
    print_result(
        {"folder": str(folder), "sdk": sdk, "requirements": requirements},
        f"Wrote a Space to {folder}. Create one with the {sdk} SDK on Hugging Face, and push these files to it."
        + " With a free account, choose ZeroGPU as its hardware." * (not docker),
    )
