"""Decide whether a variable, flag or header holds a secret, from its name and its value."""

import functools
import os
import re
from collections.abc import Mapping
from enum import Enum, auto

MASK = "***"
_SHORTEST_KEY = 8
_LONGEST_WORD = 19

# These patterns match names in the form `lower_case_words`.
_PASSWORD = re.compile(r"(password|passwd|passphrase|secret)s?(_|$)")
_API_KEY = re.compile(r"(api|access|private|auth|license|account|master)_?keys?(_|$)|auth_string|authorization$")
_TOKEN = re.compile(r"token(_\d+)?$")
_SHORT_PASSWORD = re.compile(r"(^|_)(pass|pw|pwd)$")
_KEY = re.compile(r"_key(_\d+)?$|(^|_)(pat|auth|creds|credentials?|cookie|dsn|connection_string|webhook(_url)?)$")
_MENTIONS_ONE = re.compile(r"(^|_)(token|key|sig|signature|bearer|jwt)(_|$)")
_ABOUT_ONE = re.compile(  # as in SECRET_DIR and --key-dim
    r"_(dir|directory|folder|path|file|filename|name|names|arn|env|var|type|url|uri|endpoint|length|len|size|dim|count"
    r"|limit|budget|ttl|mode|format|prefix|field|column|stdin|(?<!access_key_)id|ids|index)$"
)
_ANOTHER_MEANING = re.compile(  # as in --eos-token and SORT_KEY
    r"(^|_)(eos|bos|pad|unk|mask|sep|cls|start|end|stop|special|placeholder|max|min|num|per|new|next|first|last|image"
    r"|sort|cache|primary|partition|public|label|text|input|output|target|data|dataset|metric|model|state|config|prompt"
    r"|group|dict|checkpoint|ckpt|s3|object|forward|backward|single|multi|compiler)_(token|key|pass)$"
)
_SWITCH = re.compile(r"(no|use|with|without|ask|skip|enable|disable|require|is|has)_")  # as in --use-auth-token
_SHORT_KEY = re.compile(r"(?=.*\d)\w{6,}")
_NUMBER_OR_FILE = re.compile(r"\d{1,15}|[\w./-]+\.(json|ya?ml|toml|ini|txt|pem|key|env)")
_NOT_A_VALUE = re.compile(r"(?i:true|false|yes|no|on|off|none|null)|[01]?|\$(\{\w+.*\}|[A-Z_][A-Z_0-9]*|\d|\(.*)|`.*")


class _Suspicion(Enum):
    """What a name says about its value."""

    NONE = auto()
    SLIGHT = auto()  # a secret only if the value looks random
    LIKELY = auto()  # a secret if the value is as long as a key
    TOKEN = auto()  # a secret unless the value is a small number
    PASSWORD = auto()  # a secret whatever the value is


def is_secret(name: str, value: str) -> bool:
    """Return whether the value of this variable, flag or header is a secret."""
    suspicion = _suspicion(name)
    if suspicion is _Suspicion.NONE or MASK in value or _NOT_A_VALUE.fullmatch(value):
        return False
    is_path = value.startswith(("/", "./", "../", "~/"))
    if is_path and (os.path.exists(value) or not looks_random(value) or "." in value):  # noqa: PTH110  (it never raises)
        return False  # a key in base64 can start with a slash too
    if suspicion is _Suspicion.SLIGHT:
        return looks_random(value) and len(value) > _LONGEST_WORD // 2
    if suspicion is _Suspicion.LIKELY:
        is_long_enough = len(value) >= _SHORTEST_KEY or _SHORT_KEY.fullmatch(value)
        return bool(is_long_enough) and not _NUMBER_OR_FILE.fullmatch(value)
    return suspicion is _Suspicion.PASSWORD or len(value) >= _SHORTEST_KEY or not value.isdecimal()


def looks_random(value: str) -> bool:
    """Return whether a value looks like a generated key, and not like a word, a number or a piece of code."""
    if len(value) < _SHORTEST_KEY or not re.fullmatch(r"[\w.+/=~!@#$%^*-]+", value) or not re.search("[A-Za-z]", value):
        return False
    if re.fullmatch(r"[A-Za-z_]\w*(\.([A-Za-z_]\w{0,14}|\d\d?))+", value):  # as in self.blocks.0.key
        return False
    return any(map(str.isdigit, value)) or (len(value) > _LONGEST_WORD and "_" not in value)


def credentials_in(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that are certainly secrets. Withholding a merely likely one could change a model."""
    certain = (_Suspicion.TOKEN, _Suspicion.PASSWORD)
    return {
        name: value
        for name, value in environment.items()
        if _suspicion(name) in certain and is_secret(name, value) and len(value) >= _SHORTEST_KEY
    }


def may_name_a_secret(name: str) -> bool:
    return _suspicion(name) is not _Suspicion.NONE


@functools.lru_cache(maxsize=4096)
def _suspicion(name: str) -> _Suspicion:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", name).strip("_").lower()
    if words == "pwd" or _ANOTHER_MEANING.search(words) or (_ABOUT_ONE.search(words) and "webhook" not in words):
        return _Suspicion.NONE
    if name == "KEY":  # a variable; a flag or field named `key` is more often a column's name
        return _Suspicion.LIKELY
    for pattern, suspicion in (
        (_PASSWORD, _Suspicion.PASSWORD),
        (_API_KEY, _Suspicion.PASSWORD),
        (_TOKEN, _Suspicion.TOKEN),
        (_SHORT_PASSWORD, _Suspicion.TOKEN),
        (_KEY, _Suspicion.LIKELY),
        (_MENTIONS_ONE, _Suspicion.SLIGHT),
    ):
        if pattern.search(words):
            return _Suspicion.SLIGHT if _SWITCH.match(words) else suspicion
    return _Suspicion.NONE
