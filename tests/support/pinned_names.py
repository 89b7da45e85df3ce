"""Where the things that tests/pinned checks live today.

When code moves or is renamed, edit this file and leave tests/pinned alone. Each function only finds or calls the
product's own code. It must not compute a pinned value itself. Imports are inside the functions, so that only the tests
that need torch or Prefect pay for importing them.
"""

from pkgutil import resolve_name
from unittest.mock import patch

_STORED_TYPES = {
    "journal_record": "compilewatch.store.journal:Record",
    "nightly_state": "compilewatch.service.nightly_state:NightlyState",
    "undelivered_notification": "compilewatch.service.outbox:_Queued",
    "shard_request": "compilewatch.workers.storage:ShardRequest",
    "shard_results": "compilewatch.workers.storage:ResultBatch",
    "shard_heartbeat": "compilewatch.workers.storage:Heartbeat",
    "case": "compilewatch.contract.case:Case",
}


def stored_type(name):
    """Return the pydantic model, or the union of models, of something that is stored as JSON."""
    return resolve_name(_STORED_TYPES[name])


def _config(config_file):
    from compilewatch.planning.config_file import load_config

    return load_config(config_file, {})


def plan(config_file, device):
    """Return the plan for a config file."""
    from compilewatch.planning.plan import make_plan

    return make_plan(_config(config_file), config_file.parent, device)


def deployments(config_file):
    """Return the service's Prefect deployments, without registering them."""
    from compilewatch.flows.deployments import DEPLOYMENTS
    from compilewatch.service.registration import deployment_of

    return [deployment_of(flow, name, _config(config_file)) for name, flow in DEPLOYMENTS.items()]


def form_schemas(config_file, torch_releases):
    """Return the parameter schema that Prefect is given for each deployment, by deployment name."""
    from compilewatch.service.forms import build_forms, schema

    return {
        name: schema(form)
        for name, form in build_forms(_config(config_file), config_file.parent, torch_releases).items()
    }


def shard_flow():
    """Return the Prefect flow that a worker runs."""
    from compilewatch.flows.shard import shard

    return shard


def notify_regressions(home_folder, config_file, since):
    """Queue a notification for each regression raised after `since`, and deliver the queue."""
    from compilewatch.contract.home import Home
    from compilewatch.service import notifications, outbox

    home, config = Home(home_folder), _config(config_file)
    notifications.notify_regressions(home, config, since)
    outbox.deliver(home, config.notify, print)


def hardware_class(device, gpu, runner):
    """Return the name of this machine's work queue."""
    from compilewatch.workers.hardware import class_of_this_machine

    return class_of_this_machine(device, gpu, runner)


def worker_name(host, hardware):
    """Return the name under which a worker registers with Prefect."""
    from compilewatch.workers.hardware import worker_name

    return worker_name(host, hardware)


def normalize_generated_code(source):
    """Return generated code without the parts that differ between two compiles of one graph."""
    from compilewatch.contract.generated_code import normalize_source

    return normalize_source(source)


def generated_code_fingerprint(sources):
    """Return the fingerprint that a stage records for the modules that Inductor generated."""
    from compilewatch.contract.generated_code import fingerprint

    return fingerprint(sources)


def model_source_hash(case, model, project_modules):
    """Return the source hash that the load stage records. `project_modules` are names in sys.modules."""
    from compilewatch.stages.load import source_hash

    return source_hash(case, model, project_modules)


def cache_key(*parts):
    """Return the hash that names environments, toolchains and other folders in the cache."""
    from compilewatch.runners.cache import short_hash

    return short_hash(*parts)


def _requirements(pins, wheels):
    from compilewatch.runners.requirements import ResolvedPackages

    return ResolvedPackages(tuple(pins), tuple(wheels), {})


def requirements_key(pins, wheels):
    """Return the hash of resolved requirements. `wheels` are the local files among them."""
    return _requirements(pins, wheels).key


def image_tag(base_image, dockerfile, pins, device):
    """Return the tag of the stages' image, if it were built from the given Dockerfile."""
    from compilewatch.runners.container import image

    with patch.object(image, "_DOCKERFILE", dockerfile):
        return image.tag_for(base_image, _requirements(pins, []), device)
