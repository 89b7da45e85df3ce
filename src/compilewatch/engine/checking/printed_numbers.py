"""Judge a text that holds numbers, such as a line for a log, and so changes with every rounding error."""

import re

_NUMBER = re.compile(r"(?<![\w.])-?\d+(?:\.(\d*))?(?:e([-+]?\d{1,2}))?")
_NOISE_FACTOR, _TOLERANCE = 10, 0.05


def differs_beyond_rounding(eager: object, rerun: object, compiled: object) -> bool:
    """Return whether these are texts, and one of compiled's numbers is much further from eager's than a rerun's is."""
    if not (isinstance(eager, str) and isinstance(rerun, str) and isinstance(compiled, str)):
        return False
    expected, varied, actual = ([*_NUMBER.finditer(each)] for each in (eager, rerun, compiled))
    if not len(expected) == len(varied) == len(actual):
        return False
    for match, *others in zip(expected, varied, actual, strict=True):
        noise, error = (abs(float(each[0]) - float(match[0])) for each in others)
        last_digit = 10.0 ** (int(match[2] or 0) - len(match[1] or ""))
        if error > _NOISE_FACTOR * noise + _TOLERANCE * abs(float(match[0])) + 2 * last_digit:
            return True
    return False
