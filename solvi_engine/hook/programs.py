"""What well-known programs do with their arguments. Any other is taken to change each file that it is given."""

import re
from collections.abc import Sequence

from solvi_engine.hook.actions import NOTHING, SOME_NAME, UNKNOWN, Objection, ShellText, joined
from solvi_engine.hook.effects import RUNS_DOWNLOAD, Invocation, ProgramEffects, below, by_name
from solvi_engine.hook.embedded import patched_files
from solvi_engine.hook.expansion import unescaped
from solvi_engine.hook.options import CommandLine
from solvi_engine.hook.runners import RUN_VERBS, RUNNERS, run_verb, which

_NAME, _HERE = ShellText(SOME_NAME), ShellText(".")
_NO_FILE = re.compile(r"--(exclude|ignore|message|title|body|grep)[\w-]*|-m")  # These options' values are only text.
_FORCING = ("--force", "--force-with-lease", "--mirror")  # git takes the start of a name for the whole
_SHELLS = ("sh", "bash", "zsh")
_GIT_READS = ("add", "blame", "cat-file", "commit", "diff", "log", "show")


def effects_of(call: Invocation) -> ProgramEffects:
    if call.arguments and f"{call.program} {call.arguments[0].text}" in RUN_VERBS:
        return run_verb(call)
    return _PROGRAMS.get(re.sub(r"(?<=[a-z])[\d.]*(\.exe)?$", "", call.program.lower()), _unknown)(call)


def _mentioned(words: Sequence[ShellText]) -> list[ShellText]:
    """The words that may be files, also as in --file=a, -d @a, HEAD:a and a:/mounted."""
    files = []
    for before, word in zip([NOTHING, *words], words, strict=False):
        if not (_NO_FILE.fullmatch(before.text) or _NO_FILE.fullmatch(word.text.partition("=")[0])):
            parts = [] if "://" in word.text else [word.text, *re.split("[=@:]", word.text) * (" " not in word.text)]
            files += [word.saying(part) for part in dict.fromkeys(parts) if part[:1] not in "-" and "\n" not in part]
    return files


def _unknown(call: Invocation) -> ProgramEffects:
    """It may be a wrapper too, so the name of a program that matters starts a command."""
    return ProgramEffects(writes=_mentioned(call.arguments), commands=_wrapped(call.arguments, "git", "rm", *_SHELLS))


def _wrapped(words: Sequence[ShellText], *programs: str) -> list[Sequence[ShellText]]:
    """The command that the first of these programs starts, if any."""
    names = (re.sub("^(/usr)?/bin/", "", word.text) for word in words)
    return [words[place:] for place, name in enumerate(names) if name in programs][:1]


def _elsewhere(call: Invocation) -> ProgramEffects:
    """Its command runs on another machine or in a container, whose paths are not ours."""
    has_shell = any(name.rpartition("/")[2] in _SHELLS for word in call.arguments for name in word.text.split())
    runs_download = has_shell and joined([call.stdin, *call.arguments]).downloaded
    effects = ProgramEffects(writes=_mentioned(call.arguments), objections=[RUNS_DOWNLOAD] * runs_download)
    if call.program != "ssh":
        return effects._replace(commands=_wrapped(call.arguments, "git", *_SHELLS), is_elsewhere=True)
    line = CommandLine(call.arguments, "-b -c -D -E -e -F -i -J -L -l -m -o -p -R -S -W", leading=True)
    command = CommandLine(line.operands[1:], leading=True).operands
    return effects._replace(script=joined(command, " ") if command else call.stdin, is_elsewhere=True)


def _patch(call: Invocation) -> ProgramEffects:
    files = patched_files(joined([call.stdin, *call.arguments], "\n").text)
    writes, deletes = ([ShellText(path) for how, path in files if how == access] for access in ("write", "delete"))
    return ProgramEffects(writes=writes, deletes=deletes)


def _reader(call: Invocation) -> ProgramEffects:
    return ProgramEffects(_mentioned(call.arguments))


def _filter(call: Invocation) -> ProgramEffects:
    """It passes on some of its lines, unchanged."""
    line = CommandLine(call.arguments, "-n -c -k -t -o" if call.program != "cat" else "")
    files = [word for word in line.operands if word.text != "-"]
    return ProgramEffects(files, line.values("-o"), output=None if files else call.stdin)


def _search(call: Invocation) -> ProgramEffects:
    valued = "-e -f -A -B -C -m -g -t --regexp --file --include --exclude --exclude-dir --glob --type"
    line = CommandLine(call.arguments, valued)
    files = line.operands[not line.has("-e -f --regexp --file --files") :]
    chosen = [name for name in line.values("-f --file --include -g --glob") if not name.text.startswith("!")]
    if line.has("-l -L --files --files-with-matches"):
        return ProgramEffects([*files, *chosen], output=joined(below(files), "\n"))
    passes_on = call.program != "rg" and not (files or line.has("-o -r -R"))
    return ProgramEffects([*files, *chosen], output=call.stdin if passes_on else None)


def _editor(call: Invocation) -> ProgramEffects:
    """sed, awk and jq take a program first."""
    line = CommandLine(call.arguments, "-e -f -F -v --expression --file" if "q" not in call.program else "")
    files = [*line.operands[not line.has("-f --expression --file" + " -e" * (call.program == "sed")) :]]
    files += line.values("-f --file")
    return ProgramEffects(writes=files) if line.has("-i --in-place --inplace") else ProgramEffects(files)


def _echo(call: Invocation) -> ProgramEffects:
    words = [word for word in call.arguments if not re.fullmatch("-[neE]+", word.text)]
    if call.program == "printf" and words and "%" in words[0].text:
        listing = re.fullmatch(r"%s(\\[n0])?", words[0].text)
        return ProgramEffects(output=joined(words[1:], "\n")) if listing else ProgramEffects()
    text = joined(words, " ")
    is_escaped = call.program == "printf" or len(words) < len(call.arguments)
    return ProgramEffects(output=text.saying(f"{unescaped(text.text) if is_escaped else text.text}\n"))


def _list(call: Invocation) -> ProgramEffects:
    line = CommandLine(call.arguments)
    names = [*line.operands, *[_NAME] * (not line.has("-d"))]
    return ProgramEffects(output=None if line.has("-l -a -R") else joined(names, "\n"))


def _path_part(call: Invocation) -> ProgramEffects:
    path = joined(CommandLine(call.arguments).operands[:1])
    if UNKNOWN in path.text or not path.text:
        return ProgramEffects(output=_NAME if call.program == "basename" else None)
    folder, slash, name = path.text.rstrip("/").rpartition("/")
    parts = {"dirname": folder or slash or ".", "basename": name, "realpath": f"{path.text}/"}
    return ProgramEffects(output=path.saying(parts[call.program]))


def _make_temporary(call: Invocation) -> ProgramEffects:
    line = CommandLine(call.arguments, "-p --suffix")
    folders = [folder.text for folder in line.values("-p --tmpdir") if folder.text]
    folder = folders[0] if folders else "." if line.operands and not line.has("-t") else call.project.temporary
    name = line.operands[0].text if line.operands else "tmp."
    return ProgramEffects(output=ShellText(f"{name if name.startswith('/') else f'{folder}/{name}'}{SOME_NAME}"))


def _remove(call: Invocation) -> ProgramEffects:
    valued = "-n -s" if call.program == "shred" else ""
    return ProgramEffects(deletes=[word for word in CommandLine(call.arguments, valued).operands if word.text])


def _copy(call: Invocation) -> ProgramEffects:
    valued = "-e --exclude --include --filter" if call.program == "rsync" else "-t --target-directory -m -S"
    line = CommandLine(call.arguments, valued)
    *sources, target = [*line.operands, *line.values("-t --target-directory")] or [NOTHING]
    inside = [target.saying(f"{target.text}/{source.text.rpartition('/')[2]}") for source in sources]
    moves = call.program == "mv" or line.has("--remove-source-files")
    mirrors = any(name.startswith("--del") for name, _ in line.options)
    emptied = below([target.saying(UNKNOWN) if ":" in target.text else target]) * mirrors
    made = [target, *inside]
    return ProgramEffects(
        sources, deletes=[*sources * moves, *emptied], saves=made, links=made * (call.program == "ln")
    )


def _download(call: Invocation) -> ProgramEffects:
    to_file = "-O --output-document" if call.program == "wget" else "-o --output"
    line = CommandLine(call.arguments, f"{to_file} -P --output-dir -H --header -d -X -u -A")
    saves = line.values(to_file)
    if not saves and (call.program == "wget" or line.has("-O --remote-name")):
        folder = (line.values("-P --output-dir") or [_HERE])[0].text
        saves = [ShellText(f"{folder}/{url.text.partition('?')[0].rpartition('/')[2]}") for url in line.operands]
    files = [file for file in saves if file.text != "-"]
    return ProgramEffects(_mentioned(call.arguments), output=ShellText(UNKNOWN, downloaded=True), saves=files)


def _github(call: Invocation) -> ProgramEffects:
    return _download(call) if call.arguments and call.arguments[0].text == "api" else _reader(call)


def _git(call: Invocation) -> ProgramEffects:
    line = CommandLine(call.arguments, "-C -c --git-dir --work-tree --namespace --config-env", leading=True)
    verb, *rest = line.operands or [NOTHING]
    settings = " ".join(setting.text.lower() for setting in line.values("-c --config-env"))
    effects, given = ProgramEffects(folders=line.values("-C --work-tree")), CommandLine(rest)
    if UNKNOWN in verb.text or "alias." in settings:
        return effects._replace(objections=[Objection("unreadable", "What git is to do is known only once it runs.")])
    match verb.text:
        case "push":
            return effects._replace(objections=_against_push(rest, settings))
        case "clean" if not given.has("-n --dry-run"):
            return effects._replace(deletes=below([]))
        case "rm" if not given.has("--cached"):
            return effects._replace(deletes=given.operands)
        case "worktree" if given.operands and given.operands[0].text in ("remove", "move"):
            return effects._replace(deletes=given.operands[1:2])
        case "rev-parse" if given.has("--show-toplevel"):
            return effects._replace(output=None if effects.folders else ShellText(call.project.root))
        case "rev-parse" | "branch" | "symbolic-ref" | "describe" | "remote" | "tag" | "ls-files":
            return effects._replace(output=None if effects.folders and verb.text == "ls-files" else _NAME)
        case "status" | "check-ignore" | "clean" | "rm":
            return effects
        case "grep":
            return effects._replace(reads=_search(call._replace(arguments=rest)).reads)
        case "config" if len(given.operands) > 1 and given.operands[-2].text.startswith("alias."):
            value = given.operands[-1].text
            return effects._replace(script=ShellText(value[1:] if value.startswith("!") else f"git {value}"))
        case "submodule" if rest and rest[0].text == "foreach":
            return effects._replace(script=joined(CommandLine(rest[1:], leading=True).operands, " "))
    if verb.text in _GIT_READS:
        return effects._replace(reads=_mentioned(rest), output=_NAME if given.has("--name-only") else None)
    return effects._replace(writes=_mentioned(rest))


def _against_push(words: Sequence[ShellText], settings: str) -> list[Objection]:
    line = CommandLine(words, "-o --push-option --repo --receive-pack")
    names = [name for name, _ in line.options]
    if (
        any(name == "-f" or (len(name) > 2 and whole.startswith(name)) for name in names for whole in _FORCING)
        or any(word.text.startswith("+") for word in line.operands)
        or re.search(r"\.push=\+|\.mirror", settings)
    ):
        return [Objection("forced_push", "It is a forced push, which can discard others' commits.")]
    if any(UNKNOWN in name for name in names) or any(word.text.startswith(UNKNOWN) for word in line.operands):
        return [Objection("unreadable", "Whether this push is forced is known only once it runs.")]
    return []


def _workbench(call: Invocation) -> ProgramEffects:
    if call.arguments and call.arguments[0].text in ("install", "uninstall"):
        return ProgramEffects(objections=[Objection("hook_change", "It may change how this hook is registered.")])
    return _reader(call) if call.arguments and call.arguments[0].text in ("search", "verify") else _unknown(call)


_PROGRAMS = RUNNERS | by_name(
    {
        "rm rmdir unlink shred trash trash-put srm rimraf del-cli": _remove,
        "cp mv ln install rsync": _copy,
        "tee": lambda call: ProgramEffects(output=call.stdin, saves=CommandLine(call.arguments).operands),
        "cat head tail sort uniq tac": _filter,
        "less more bat wc diff cmp cut nl od xxd base strings shasum prettier": _reader,
        "grep egrep fgrep rg ag": _search,
        "sed awk gawk jq yq": _editor,
        "echo printf": _echo,
        "ls": _list,
        "test [ stat file du tree type mkdir true false :": lambda call: ProgramEffects(),
        "date whoami id hostname uname nproc seq uuidgen": lambda call: ProgramEffects(output=_NAME),
        # What these print for `eval` sets variables.
        "ssh-agent pyenv rbenv fnm brew conda": lambda call: _unknown(call)._replace(output=_NAME.saying(":")),
        "dirname basename realpath": _path_part,
        "which": which,
        "ssh docker podman kubectl": _elsewhere,
        "apply_patch": _patch,
        "mktemp": _make_temporary,
        "curl wget fetch http https xh aria2c nc": _download,
        "gh": _github,
        "git": _git,
        "solvi-workbench solvi_workbench": _workbench,
    }
)
