"""Name the user's own files in the results of a run that reads them from our copy of a git revision."""

import json
from typing import TypeVar

from compilewatch.contract.base import FrozenModel
from compilewatch.contract.plan import Plan
from compilewatch.runners.cache import cache_root

Record = TypeVar("Record", bound=FrozenModel)


def with_user_paths(result: Record, plan: Plan) -> Record:
    """Return the result with the repository's path in place of the copy's.

    A path can be anywhere in a result, such as in a graph break or a traceback, so its whole text is searched.
    """
    if not (plan.checkout and plan.checkout.is_copy):
        return result
    folders = cache_root() / "revisions" / str(plan.checkout.revision), plan.checkout.root
    copy, repository = (json.dumps(f"{folder}/", ensure_ascii=False)[1:-1] for folder in folders)
    return type(result).model_validate_json(result.model_dump_json().replace(copy, repository))
