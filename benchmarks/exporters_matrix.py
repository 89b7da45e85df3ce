"""Time the exporter matrix, and hold it against another evaluator's. The goal is under 5 minutes on 2 cores.

    python benchmarks/exporters_matrix.py [--peer CSV] [flags of `compilewatch run`]

The CSV has the columns case, exporter, dynamic, success and error_step. Its `dynamo` is torch.onnx, as is our
custom-nostrict. Its own custom-* rows come from another converter, and are left out.
"""

import argparse

import duckdb
from product import Project

from compilewatch.report.rows import as_table

OURS = "select exporter, count(*) as cells, count(*) filter (success) as succeeded from exporters group by 1 order by 1"
BOTH = """
    create temporary table pairs as
    select ours.*, peer.success::boolean as peer_success, peer.error_step as peer_step
    from exporters as ours
    join read_csv(?) as peer
        on peer.case = ours.name and peer.dynamic::boolean = ours.dynamic and peer.exporter not like 'custom-%'
        and ours.exporter = if(peer.exporter = 'dynamo', 'custom-nostrict', peer.exporter)
"""
AGREEMENT = """
    select
        exporter, count(*) as cells, count(*) filter (success = peer_success) as agree,
        count(*) filter (success) as ours, count(*) filter (peer_success) as peer
    from pairs group by 1 order by 1
"""
DIFFERENCES = """
    select model, status, error_step, peer_success, peer_step, left(error, 100) as error
    from pairs where success is distinct from peer_success order by exporter, name, dynamic
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=argparse.FileType())
    options, flags = parser.parse_known_args()
    project = Project()
    took = project.timed_run("--suite=exporters", "--device=cpu", *flags)
    with duckdb.connect(project.folder / "home" / "results.duckdb", read_only=True) as database:
        if options.peer:
            database.execute(BOTH, [options.peer.name])
        for query in (OURS, AGREEMENT, DIFFERENCES) if options.peer else (OURS,):
            found = database.sql(query)
            print(as_table(found.columns, found.fetchall()))
    print(f"exporter matrix: {took}")


if __name__ == "__main__":
    main()
