"""Find the secrets of a command that have no telling name, as in `docker login -p VALUE`.

`-p` is as often a probability, a port or a partition. So it counts only where the rest of the command says that it is a
password, or where its value could hardly be anything else.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from compilewatch.engine.secrets.names import MASK, is_secret

# The flag that takes a password, for the programs that have one and need no user's name with it.
_PASSWORD_FLAGS = {"sshpass": "-p", "redis-cli": "-a", "zip": "-P", "unzip": "-P"}
# These take it only as -pVALUE. After a space comes a database or a file.
_ONLY_ATTACHED = re.compile(r"(mysql|mariadb)[\w-]*|7z[ar]?|(un)?rar")
_LOGS_IN = re.compile(r"(log|sign)[-_]?[io]n|auth|authenticate")
_USER_FLAG = re.compile(r"-[uU]\w*|--(user|user-?name|login)(=.*)?")
_OWN_DASH_U = re.compile(r"python[\d.]*|env|set|sudo")  # after these, -u is not followed by a login
_ORDINARY = re.compile(r"[-+]?[\d.:,%e-]+(/(tcp|udp))?|[.~]?/.*|.*\.[a-z]{2,5}")  # a number, ports or a file
_KEY = re.compile(r"(?:[\w.+-]+=(?!=*$))?([\w+-]+={0,2})")  # alone or after NAME=, and not a path
_PARTS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+|.")
_SHORTEST_PASSWORD, _SHORTEST_KEY = 8, 20
_LONGEST_MEAN_PART = 2.2  # random letters and digits have about 1.8, and names such as ResNet50Backbone have 3 or more


def unnamed_secrets(words: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Yield the index of each word that holds a secret, and where in the word that starts. It ends with the word."""
    programs = [PurePath(word).name for word in words]
    for index, word in enumerate(words):
        before = words[index - 1] if index else ""
        if len(word) > 2 and word[0] == "-" and word[1] != "-":
            start = 3 if word[2] == "=" else 2
            if _is_password(word[:2], word[start:], programs[:index], words, is_attached=start == 2):
                yield index, start
        elif not word.startswith("-") and _is_password(before, word, programs[:index], words, is_attached=False):
            yield index, 0
        elif (found := _KEY.fullmatch(word)) and _looks_generated(found[1], _SHORTEST_KEY):
            yield index, found.start(1)


def _is_password(flag: str, value: str, programs: list[str], words: Sequence[str], *, is_attached: bool) -> bool:
    if MASK in value or flag not in ("-p", "-P", "-a") or not is_secret("password", value):
        return False
    for position, program in enumerate(programs):
        if _ONLY_ATTACHED.fullmatch(program):
            return flag == "-p" and is_attached
        if _PASSWORD_FLAGS.get(program) == flag and not any(each.startswith(flag) for each in programs[position:-1]):
            return True
    if flag == "-a" or _ORDINARY.fullmatch(value):
        return False
    is_long_flag = is_attached and re.fullmatch(r"[a-z_=-]+", value)  # as in -pthread
    if not is_long_flag and (any(map(_LOGS_IN.fullmatch, programs)) or _names_a_user(words)):
        return True
    return _looks_generated(value, _SHORTEST_PASSWORD)


def _names_a_user(words: Sequence[str]) -> bool:
    pairs = zip(["", *words], words, strict=False)
    return any(
        _USER_FLAG.fullmatch(word) and not _OWN_DASH_U.fullmatch(PurePath(before).name) for before, word in pairs
    )


def _looks_generated(value: str, shortest: int) -> bool:
    """Return whether it changes between small letters, capitals and digits more often than a name does.

    A hexadecimal number does not count, because it is usually a commit or a checksum.
    """
    if not all(re.search(kind, value) for kind in ("[a-z]", "[A-Z]", r"\d")):
        return False
    pieces = [piece for piece in re.split(r"[-_./:,=]", value) if piece]
    letters = sum(map(len, pieces))
    parts = sum(len(_PARTS.findall(piece)) for piece in pieces)
    return letters >= shortest and letters / len(pieces) >= _SHORTEST_PASSWORD and letters / parts < _LONGEST_MEAN_PART
