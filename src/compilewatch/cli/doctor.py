"""compilewatch doctor"""

from compilewatch.cli.project import ConfigOption, HomeOption, find_project
from compilewatch.contract.errors import InfrastructureError


def doctor(config: ConfigOption = None, home: HomeOption = None) -> None:
    """Check the engine, compiler, GPU, disk and noise. Exits with 3 if a run could not work."""
    from compilewatch.health.disk import check_disk
    from compilewatch.health.gpu import check_gpus
    from compilewatch.health.noise import check_noise
    from compilewatch.health.tools import check_compiler, check_engine
    from compilewatch.planning.config_file import load_config
    from compilewatch.planning.device import choose_device
    from compilewatch.report.rows import printable

    project = find_project(config, home)
    settings = load_config(project.config_file, {})
    checks = {
        "engine": check_engine(settings, choose_device("cpu" if settings.device == "cpu" else "auto")),
        "compiler": check_compiler(settings),
        "gpu": check_gpus(settings),
        "disk": check_disk(project.home),
        "noise": check_noise(),
    }
    broken = []
    for name, findings in checks.items():
        for finding in findings:
            print(f"{finding.level:<8} {name:<9} {printable(finding.seen)}", flush=True)
            if finding.fix:
                print(f"{'':<8} {'fix':<9} {printable(finding.fix)}")
            if finding.level == "problem":
                broken.append(name)
    if broken:
        raise InfrastructureError(f"A run cannot work here until this is fixed: {', '.join(dict.fromkeys(broken))}.")
