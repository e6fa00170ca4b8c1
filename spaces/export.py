"""Writing a folder that Hugging Face runs as a Space."""

import re
import shutil
from importlib import import_module, metadata
from pathlib import Path

import tomlkit

from solvi_engine.errors import InputError

DISTRIBUTION = "solvi-workbench"
_PACKAGES = ("solvi_engine", *(f"solvi_workbench{part}" for part in ("", ".data", ".pages", ".spaces")))
# Only the workbench's server needs these, and Gradio brings its own web server.
_NOT_FOR_GRADIO = frozenset(
    {"streamlit", "fastapi", "uvicorn", "mcp", "tomlkit", "authlib", "prometheus-client", "psycopg", "psycopg-pool"}
)
# Hugging Face installs gradio[oauth,mcp] in one command with our requirements. It caps these, so pip must choose them.
_CAPPED_BY_GRADIO = frozenset({"anyio", "httpx", "huggingface-hub", "jinja2", "numpy", "pandas", "pydantic"})
_ONLY_FOR_GRADIO = ("starlette>=1.11",)  # for its limit on a request's size
_ASSETS = Path(__file__).parent / "assets"


def export(folder: Path, *, docker: bool = False) -> list[str]:
    """Returns the requirements. The source goes beside the entry point, as a Space installs them before it has it."""
    sources = {name: Path(import_module(name).__path__[0]).resolve() for name in _PACKAGES}
    if any(folder.resolve().is_relative_to(source) for source in sources.values()):
        raise InputError(f"{folder} lies inside the package itself. Choose another folder.")
    requirements = _requirements(docker)
    texts = {"requirements.txt": "\n".join(requirements) + "\n", ".gitignore": "__pycache__/\n"}
    if docker:
        texts |= {"README.md": _asset("docker.md"), "Dockerfile": _asset("Dockerfile"), "pyproject.toml": _project()}
    else:
        texts["README.md"] = _asset("gradio.md")
    texts["app.py"] = f"from solvi_workbench.spaces.{'workbench' if docker else 'demo'} import launch\n\nlaunch()\n"
    try:
        # A fresh clone of a Space holds only these.
        if folder.exists() and {path.name for path in folder.iterdir()} - {".git", ".gitattributes", "README.md"}:
            raise InputError(f"{folder} is not empty. Name a new folder, or a fresh clone of the Space.")
        if (readme := folder / "README.md").exists() and not re.search(rb"(?m)^sdk: ", readme.read_bytes()):
            raise InputError(f"{readme} is not a Space's, and would be overwritten. Name a new folder.")
        for name, source in sources.items():
            left_out = shutil.ignore_patterns("__pycache__", ".*")
            shutil.copytree(source, folder.joinpath(*name.split(".")), ignore=left_out, dirs_exist_ok=True)
        for name, text in (texts | _licence()).items():
            (folder / name).write_text(text, encoding="utf-8", newline="\n")
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror or error}.") from None
    return requirements


def _requirements(docker: bool) -> list[str]:
    declared = metadata.requires(DISTRIBUTION) or []
    needs = [need for need in declared if "extra ==" not in need]
    if docker:
        return list(map(_pinned, needs))
    needs = [need for need in needs if _name(need) not in _NOT_FOR_GRADIO]
    gradio = next(need for need in declared if _name(need) == "gradio").partition(";")[0]
    return [*(need if _name(need) in _CAPPED_BY_GRADIO else _pinned(need) for need in needs), gradio, *_ONLY_FOR_GRADIO]


def _name(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0].lower().replace("_", "-")


def _pinned(requirement: str) -> str:
    """To the installed version, so that the Space runs what was tried here."""
    try:
        version = metadata.version(_name(requirement))
    except metadata.PackageNotFoundError:
        return requirement
    return requirement if ";" in requirement else f"{re.split('[<>=!~ ]', requirement)[0]}=={version}"


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def _licence() -> dict[str, str]:
    found = (Path(str(file.locate())) for file in metadata.files(DISTRIBUTION) or () if file.name == "LICENSE")
    return {path.name: path.read_text(encoding="utf-8") for path in found if path.exists()}


def _project() -> str:
    """The server reads its version from the installed distribution."""
    setuptools = {
        "packages": {"find": {"include": ["solvi_*"]}},
        "package-data": {"*": ["*.pyi", "assets/**/*", "*.json"]},
    }
    project = {"name": DISTRIBUTION, "version": metadata.version(DISTRIBUTION)}
    return tomlkit.dumps({"project": project, "tool": {"setuptools": setuptools}})
