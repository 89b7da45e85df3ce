"""compilewatch init"""

import shlex
from importlib.resources import files
from pathlib import Path

from compilewatch.cli.project import CONFIG_NAME, ConfigOption, HomeOption
from compilewatch.contract.errors import UsageError


def init(config: ConfigOption = None, home: HomeOption = None) -> None:
    """Write a short config and an example model. Nothing is overwritten."""
    path = config or Path(CONFIG_NAME)
    if path.exists():
        raise UsageError(f"{path} is there already. Edit it, or name another with --config.")
    for name, place in {"example_model.py": path.parent / "example_model.py", CONFIG_NAME: path}.items():
        try:
            place.parent.mkdir(parents=True, exist_ok=True)
            if place.exists():
                print(f"Kept your {place}.")
                continue
            with place.open("xb") as file:
                file.write((files("compilewatch.cli") / "starter" / f"{name}.txt").read_bytes())
        except OSError as error:
            raise UsageError(f"Cannot write {place}: {error.strerror}.") from error
        print(f"Wrote {place}.")
    flags = [
        str(word) for flag, value in {"--config": config, "--home": home}.items() if value for word in (flag, value)
    ]
    print(f"Next: {shlex.join(['compilewatch', 'run', *flags])}")
