"""The floors of commands.py: each command's work, done directly in torch or DuckDB.

python plain.py FUNCTION ARGUMENT...
"""

import copy
import os
import runpy
import shutil
import sys
import tempfile
from pathlib import Path


def nothing() -> None:
    pass


def warm_up() -> None:
    """Fill $TMPDIR with precompiled headers and the compiler's probes, as a warm cache of ours has them."""
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(Path(tempfile.gettempdir(), "warm"))
    import torch

    with torch.no_grad():
        torch.compile(torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.GELU()))(torch.zeros(4, 64))


def model(file: str, pairs: str = "1", compiles: str = "1", backend: str = "inductor") -> None:
    """Build a model and call it in float64. Then compile it cold, and call it eagerly and compiled in pairs."""
    import torch

    net, args = runpy.run_path(file)["build"]()
    with torch.no_grad():
        copy.deepcopy(net.eval()).double()(*(arg.double() for arg in args))
        for _ in range(int(compiles)):
            cache = shutil.copytree(Path(tempfile.gettempdir(), "warm"), tempfile.mkdtemp(), dirs_exist_ok=True)
            os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(cache)
            torch.compiler.reset()
            compiled = torch.compile(net, backend=backend)
            for _ in range(int(pairs)):
                net(*args)
                compiled(*args)


def program(file: str) -> None:
    cache = shutil.copytree(Path(tempfile.gettempdir(), "warm"), tempfile.mkdtemp(), dirs_exist_ok=True)
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(cache)
    sys.path.insert(0, str(Path.cwd()))
    runpy.run_path(file)


def load(csv: str) -> None:
    """Store a history, with each point's baseline and noise."""
    import duckdb

    duckdb.connect("plain.duckdb").execute(
        """
        create or replace table history as
        select *, median(value) over earlier as baseline, mad(value) over earlier as noise from read_csv(?)
        window earlier as (partition by model, metric order by date rows between 60 preceding and 1 preceding)
        """,
        [csv],
    )


def sql(statement: str) -> None:
    import duckdb

    duckdb.connect("plain.duckdb").execute(statement).fetchall()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
