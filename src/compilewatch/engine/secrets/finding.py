"""Find where a text or a command holds secrets, by their shape or by the name that comes before them."""

import re
from collections.abc import Iterator, Sequence

from compilewatch.engine.secrets.names import MASK, is_secret, looks_random, may_name_a_secret
from compilewatch.engine.secrets.unnamed import unnamed_secrets

Span = tuple[int, int]

_SHAPES = re.compile(
    r"(?<![A-Za-z0-9_-])(?:"
    r"sk-(?=[\w-]*[A-Z0-9])[\w-]{16,}|[sr]k_(?:live|test)_\w{16,}"  # OpenAI and Anthropic; Stripe
    r"|hf_[A-Za-z0-9]{20,}|wandb_v1_\w{20,}|pypi-[\w-]{40,}"
    r"|gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}|ya29\.[\w.-]{20,}"  # AWS; Google
    r"|xox[abeprs]-[\w-]{10,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+"  # Slack; a JSON web token
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*+(?:-----END [A-Z ]*-----)?)"
)
# In each of these, the group is the secret.
_IN_CONTEXT = (
    re.compile(r"://([^/\s\"?:]*:[^/\s\"?]+|[^/\s\"?:]{8,})@"),  # without a password, the user may be a token
    re.compile(r"://([\w.-]+:(?!\d+[/?])[^\s\"@]{1,200})@"),  # a password with a / or ? that was not escaped
    re.compile(r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/([\w/-]+)"),
    re.compile(r"\bBearer ([\w.~+/=-]{8,})"),
    re.compile(r"\b(?:wandb|huggingface-cli) login (?:--\w+ )*(\w[\w-]{19,})"),
)
_USER_FLAGS = ("-u", "--user", "--proxy-user")  # as curl has them
_USER_AND_PASSWORD = re.compile(r"[^\s:]+:(?!\d+$)(\S+)")
_USER_FLAG_IN_SCRIPT = re.compile(rf"(?<!\S)(?:{'|'.join(_USER_FLAGS)})[ =][\"']?[\w.@-]+:(?!\d+\b)(?!\$)([^\s\"']+)")
_NAME = re.compile(r"(?<![\w.-])[\w.-]{2,100}")
# What follows a name, as in `NAME=value`, `"name": "value"`, `--name value`, `'--name', 'value'` or `Name: Basic value`
_VALUE = re.compile(
    r"""(?:(?:\\?["'])?\]?[ \t]*(?:==?|:(?!//))[ \t]*|(?P<after_flag>[ \t]+(?!-)|["'],[ ]*(?=["'][^-])))"""
    r"""(?:(?P<quote>\\?["'])(?P<quoted>[^\n]{1,4096}?)(?P=quote)"""
    r"""|(?:(?:Bearer|Basic|[Tt]oken)[ ])?(?P<bare>[^\s;&|"'\\]{1,4096}))"""
)
_CODE = re.compile(r"[A-Za-z_][\w.]*[(\[]")  # as in `python -c "login(token=read())"`
_SHELL_OPTION = re.compile(r"-[a-z]*c")  # as in `sh -c` and `bash -lc`
_SCRIPT_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|[^\s;&|"'])+|(?P<separator>[;&|\n])""")


def spans_in_text(text: str, *, is_command: bool = False) -> Iterator[Span]:
    """Yield the places of the secrets in a text.

    Messages and source code have many phrases like `token = tokens[0]`. So outside a command, what follows a name
    counts only if it looks random.
    """
    yield from (found.span() for found in _SHAPES.finditer(text))
    for pattern in (*_IN_CONTEXT, _USER_FLAG_IN_SCRIPT) if is_command else _IN_CONTEXT:
        yield from (found.span(1) for found in pattern.finditer(text) if found[1] != MASK)
    end = 0  # of the last secret that followed a name
    for name in _NAME.finditer(text):
        if name.start() < end or not (may_name_a_secret(name[0]) and (found := _VALUE.match(text, name.end()))):
            continue
        if found["after_flag"] and not name[0].startswith("-"):
            continue
        group = "quoted" if found["quoted"] else "bare"
        value = found[group]
        if group == "bare":
            if is_command and _CODE.match(value):
                continue
            value = value.rstrip(",)" if is_command else ".,)]}")
        if is_secret(name[0], value) and (is_command or looks_random(value)):
            yield found.start(group), (end := found.start(group) + len(value))


def spans_in_command(command: Sequence[str]) -> Iterator[list[Span]]:
    """Yield the places of the secrets in each word of a command. A word may itself be a script or a header."""
    unnamed = dict(unnamed_secrets(command))
    for index, (before, word) in enumerate(zip(["", *command], command, strict=False)):
        spans = list(spans_in_text(word, is_command=True))
        spans += [(unnamed[index], len(word))] if index in unnamed else _unnamed_in_script(word)
        name, equals, value = word.partition("=")
        is_flag_value = re.fullmatch(r"--?[\w.-]+", before) and not re.fullmatch(r"--[\w.-]*(=.*)?|-\w", word)
        if is_flag_value and is_secret(before, word):
            spans.append((0, len(word)))
        elif equals and re.fullmatch(r"[\w.+-]+", name) and is_secret(name, value):
            if not _SHELL_OPTION.fullmatch(before):  # a script that starts with NAME=VALUE goes on after it
                spans.append((len(name) + 1, len(word)))
        elif before in _USER_FLAGS and (login := _USER_AND_PASSWORD.fullmatch(word)):
            spans.append(login.span(1))
        elif before == "login" and looks_random(word):
            spans.append((0, len(word)))
        yield spans


def _unnamed_in_script(script: str) -> list[Span]:
    """Look at each of a shell script's commands by itself."""
    commands: list[list[re.Match[str]]] = [[]]
    for found in _SCRIPT_WORD.finditer(script):
        if found["separator"]:
            commands.append([])
        else:
            commands[-1].append(found)
    spans = []
    for words in (each for each in commands if len(each) > 1):
        for index, start in unnamed_secrets([re.sub("[\"']", "", word[0]) for word in words]):
            value = words[index][0][start:]
            quote = int(value[0] in "\"'" and value[-1] == value[0])
            spans.append((words[index].start() + start + quote, words[index].end() - quote))
    return spans
