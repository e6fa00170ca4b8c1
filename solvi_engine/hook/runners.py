"""Programs that run other commands or code: wrappers, shells, interpreters, xargs and find."""

import re
from functools import partial
from itertools import dropwhile, pairwise, takewhile

from solvi_engine.hook.actions import ANYTHING, NOTHING, SOME_NAME, ShellText, joined
from solvi_engine.hook.effects import Invocation, ProgramEffects, below, by_name
from solvi_engine.hook.options import CommandLine

_ASSIGNMENT = re.compile(r"\w+=")
_STDIN = ("-", "/dev/stdin", "/dev/fd/0")
# After these two words comes a command.
RUN_VERBS = {
    *(f"{tool} run" for tool in ("uv", "poetry", "pipenv", "pdm", "hatch", "conda", "pipx")),
    *(f"{tool} exec" for tool in ("npm", "pnpm", "yarn", "bundle")),
    *("pnpm dlx", "yarn dlx"),
}


def wrapper(call: Invocation, valued: str = "", skipped: int = 0, chdir: str = "") -> ProgramEffects:
    """`skipped` operands come before the command, and the options in `chdir` name its folder."""
    line = CommandLine(call.arguments, f"{valued} {chdir} --env-file", leading=True)
    rest = list(dropwhile(lambda word: word.text in ("-", "--"), line.operands[skipped:]))
    variables = list(takewhile(lambda word: _ASSIGNMENT.match(word.text), rest))
    effects = ProgramEffects(line.values("--env-file"), variables=variables, folders=line.values(chdir))
    if call.program == "command" and line.has("-v -V"):
        return which(call)
    if call.program == "env" and line.has("-S --split-string"):
        return effects._replace(script=joined([*line.values("-S --split-string"), *rest], " "))
    if command := rest[len(variables) :]:
        return effects._replace(commands=[command])
    return effects._replace(script=call.stdin) if call.program in ("sudo", "doas") and line.has("-s -i") else effects


def which(call: Invocation) -> ProgramEffects:
    return ProgramEffects(output=ShellText(f"/{SOME_NAME}/{joined(call.arguments[-1:]).text}"))


def run_verb(call: Invocation) -> ProgramEffects:
    valued = "--with --python -p --project --extra --group --package -n --name --filter"
    return wrapper(call._replace(arguments=call.arguments[1:]), valued, chdir="--directory")


def _shell(call: Invocation) -> ProgramEffects:
    words = [word.saying(f"-{word.text[1:]}") if word.text in ("+o", "+e", "+x") else word for word in call.arguments]
    line = CommandLine(words, "-o -O --rcfile --init-file", leading=True)
    first, *rest = line.operands or [NOTHING]
    if line.has("--version --help -n"):
        return ProgramEffects(line.operands)
    if line.has("-c"):
        return ProgramEffects(script=first, parameters=rest)
    if line.has("-s") or first.text in ("", *_STDIN):
        return ProgramEffects(script=call.stdin, parameters=[NOTHING, *line.operands])
    return ProgramEffects(line.operands, script=NOTHING, source=first, parameters=line.operands)


def _as_user(call: Invocation) -> ProgramEffects:
    scripts = CommandLine(call.arguments, "-c --command").values("-c --command")
    return ProgramEffects(script=scripts[0] if scripts else call.stdin)


def _interpreter(call: Invocation, inline: str) -> ProgramEffects:
    line = CommandLine(call.arguments, f"{inline} -m -W -X --require --import --env-file", leading=True)
    files = [*line.operands, *line.values("--env-file")]
    if modules := line.values("-m"):
        named = (place for place, word in enumerate(call.arguments, 1) if word.text.endswith(modules[0].text))
        return ProgramEffects(commands=[[modules[0], *call.arguments[next(named, 0) :]]])
    if code := line.values(inline):
        return ProgramEffects(writes=files, code=joined(code, "\n"))
    if not line.operands or line.operands[0].text in _STDIN:
        return ProgramEffects(writes=files, code=call.stdin)
    return ProgramEffects(writes=files, code=NOTHING, source=line.operands[0])


def _trap(call: Invocation) -> ProgramEffects:
    return ProgramEffects(script=joined(CommandLine(call.arguments).operands[:1]))


def _alias(call: Invocation) -> ProgramEffects:
    return ProgramEffects(script=joined((word.saying(word.text.partition("=")[2]) for word in call.arguments), "\n"))


def _watch(call: Invocation) -> ProgramEffects:
    return ProgramEffects(script=joined(CommandLine(call.arguments, "-n --interval", leading=True).operands, " "))


def _xargs(call: Invocation) -> ProgramEffects:
    valued = "-I -J -n -P -L -d -E -s -a -j --max-args --max-procs --delimiter --arg-file --jobs"
    line = CommandLine(call.arguments, valued, leading=True)
    files = line.values("-a --arg-file")
    command = list(takewhile(lambda word: word.text != ":::", line.operands))
    fed = ANYTHING if files else call.stdin
    items = line.operands[len(command) + 1 :] or [fed.saying(item.strip("'\"")) for item in fed.text.split()]
    mark = joined(line.values("-I -J --replace")).text or "{}"
    if any(mark in word.text for word in command):
        return ProgramEffects(files, commands=[_filled(command, mark, item) for item in items or [ANYTHING]])
    return ProgramEffects(files, commands=[[*(command or [ShellText("echo")]), *items]])


def _find(call: Invocation) -> ProgramEffects:
    words = [word for word in call.arguments if word.text not in ("-H", "-L", "-P", "-E")]
    roots = list(takewhile(lambda word: not word.text.startswith(("-", "(", "!")), words)) or [ShellText(".")]
    tests: list[str] = []
    commands, rest = [], iter(words)
    for word in rest:
        if word.text in ("-exec", "-execdir", "-ok", "-okdir"):
            commands.append(list(takewhile(lambda each: each.text not in (";", "+"), rest)))
        else:
            tests.append(word.text)
    names = [
        f"/{name}"
        for before, (test, name) in zip(["", *tests], pairwise(tests), strict=False)
        if test in ("-name", "-iname") and before not in ("!", "-not")
    ]
    found = [path.saying(path.text + name) for path in below(roots) for name in names or [""]]
    if "-follow" in tests or any(word.text == "-L" for word in call.arguments):  # Links may lead anywhere.
        found.append(ANYTHING)
    return ProgramEffects(
        deletes=found if "-delete" in tests else (),
        output=None if commands or "-printf" in tests else joined(found, "\n"),
        commands=[_filled(command, "{}", path) for command in commands for path in found],
    )


def _fd(call: Invocation) -> ProgramEffects:
    own = list(takewhile(lambda word: word.text not in ("-x", "-X", "--exec", "--exec-batch"), call.arguments))
    found = below(CommandLine(own, "-t -e -E -d --type --extension --exclude --max-depth").operands[1:])
    if not (command := call.arguments[len(own) + 1 :]):
        return ProgramEffects(output=joined(found, "\n"))
    command += [ShellText("{}")] * all("{}" not in word.text for word in command)
    return ProgramEffects(commands=[_filled(command, "{}", path) for path in found])


def _filled(command: list[ShellText], mark: str, item: ShellText) -> list[ShellText]:
    return [
        joined([word, item]).saying(word.text.replace(mark, item.text)) if mark in word.text else word
        for word in command
    ]


RUNNERS = by_name(
    {
        "sudo doas": partial(wrapper, valued="-u -g -h -p -C -R -T -U --user --group", chdir="-D --chdir"),
        "env": partial(wrapper, valued="-u --unset -S --split-string", chdir="-C --chdir"),
        "command builtin nohup setsid busybox caffeinate coproc cross-env": wrapper,
        "exec": partial(wrapper, valued="-a"),
        "time": partial(wrapper, valued="-f -o --format --output"),
        "nice ionice stdbuf": partial(wrapper, valued="-n -c -i -o -e --adjustment"),
        "timeout flock taskset": partial(wrapper, valued="-k -s -w --kill-after --signal", skipped=1),
        "npx bunx uvx": partial(wrapper, valued="-p --package --from --with"),
        "sh bash zsh dash ksh ash fish csh tcsh source .": _shell,
        "su runuser": _as_user,
        "eval": lambda call: ProgramEffects(script=joined(call.arguments, " ")),
        "trap": _trap,
        "alias": _alias,
        "watch": _watch,
        "python pypy": partial(_interpreter, inline="-c"),
        "node ruby perl lua osascript": partial(_interpreter, inline="-e -E --eval --print"),
        "php": partial(_interpreter, inline="-r"),
        "pwsh powershell": partial(_interpreter, inline="-c"),
        "xargs parallel": _xargs,
        "find": _find,
        "fd fdfind": _fd,
    }
)
