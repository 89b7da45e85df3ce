"""Turn a report's data into titled sections of paragraphs, tables and facts, which any format can render."""

from collections.abc import Mapping, Sequence

from compilewatch.contract.home import Home
from compilewatch.report.data.experiments import ExperimentReport
from compilewatch.report.data.run import RunReport
from compilewatch.report.document import Block, Section
from compilewatch.report.sections import (
    bisection,
    capture,
    comparison,
    diagnoses,
    exporters,
    failures,
    hunting,
    measurements,
    overview,
    profiles,
    programs,
    regressions,
    tuning,
    workloads,
)


def night_sections(reports: list[RunReport], home: Home) -> list[Section]:
    """Return the sections of one run's report, or a summary of several runs and then the sections of each."""
    if len(reports) == 1 and reports[0].is_one_program:
        return _program_sections(reports[0], home)
    if len(reports) == 1:
        return _run_sections(reports[0], home)
    sections = [Section("The latest night", overview.night_overview(reports))]
    for report in reports:
        sections += [
            Section(f"{each.title} ({report.run['device']})", each.blocks) for each in _run_sections(report, home)
        ]
    return sections


def _run_sections(report: RunReport, home: Home) -> list[Section]:
    """Return the sections of a run's report, the most urgent first."""
    planned = sum(row["planned"] for row in report.summary)
    has_only_programs = len(report.results.programs) == planned
    changes = regressions.blocks_by_title(report)
    without_baseline = changes.pop("No baseline")
    blocks: dict[str, Sequence[Block]] = {
        f"Run {report.run['run_id']}": [overview.verdict(report), *filter(None, [report.results.interpreter_note])],
        "New regressions": changes.pop("New regressions"),
        "Fuzzing": hunting.fuzzing(report.results),
        "Operators": hunting.operators(report.results),
        "Diagnoses": [diagnoses.fault_facts(rows, home) for rows in report.faults],
        "Workarounds that can go": [*map(diagnoses.unneeded_facts, report.unneeded_workarounds)],
        **changes,
        "Totals": [] if has_only_programs else measurements.totals(report),
        "Models": measurements.models(report.results),
        "Time by line": profiles.time_by_line(report.results, home),
        "Tuning": tuning.tuning_blocks(report.results.tunings),
        "Training loops": workloads.training_loops(report.results),
        "Generation": workloads.generation(report.results),
        "Quantization": workloads.quantization(report.results),
        "Cache": workloads.cache(report.results),
        "Graph breaks and recompiles": capture.blocks(report.results),
        "Programs": programs.blocks(report.results, home),
        "Kernels": measurements.kernels(report.results),
        "Exporters": exporters.blocks(report.results.exporter_cells),
        "Did not pass": failures.blocks(report.results, home, with_programs=False),
        "No baseline": without_baseline,
        "Environment": [overview.environment(report.run)],
    }
    if 0 < sum(map(len, report.faults)) == planned:  # as after `diagnose`, where these would bury the answer
        blocks |= {title: [] for title in ("Totals", "Models", "No baseline")}
    return _non_empty(blocks)


def _program_sections(report: RunReport, home: Home) -> list[Section]:
    """Return the report of `watch`. It follows the program's own output, so it is short and starts with the verdict."""
    changes = regressions.blocks_by_title(report)
    del changes["No baseline"]
    program = programs.only_program(report.results, report.run, home)
    measured: dict[str, Sequence[Block]] = {
        "Time by line": profiles.time_by_line(report.results, home),
        "Tuning": tuning.tuning_blocks(report.results.tunings),
        "Did not pass": failures.blocks(report.results, home, with_programs=False),
    }
    return [Section(None, [overview.verdict(report), *program]), *_non_empty(changes | measured)]


def experiment_sections(report: ExperimentReport, home: Home) -> list[Section]:
    kind = bisection if report.experiment["kind"] == "bisect" else comparison
    return _non_empty(kind.blocks_by_title(report, home))


def _non_empty(blocks_by_title: Mapping[str, Sequence[Block]]) -> list[Section]:
    return [Section(title, blocks) for title, blocks in blocks_by_title.items() if blocks]
