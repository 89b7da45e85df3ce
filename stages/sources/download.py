"""Fill the download folders with what one model needs, so that it can later be built without a network.

python -m compilewatch.stages.sources.download SOURCE     a `Source` as JSON
"""

import importlib
import sys

from compilewatch.contract.case import Source
from compilewatch.stages.sources import SOURCES


def download(source: Source) -> None:
    module = importlib.import_module(SOURCES[source.kind])
    if source.options.get("pretrained"):
        module.build(**source.model_dump(), batch_size=1)
    else:  # building it would only draw random weights, which may not fit this machine
        module.load_pretrained(module.transformers.AutoConfig, source.target)


if __name__ == "__main__":
    try:
        download(Source.model_validate_json(sys.argv[1]))
    except Exception as error:  # each library raises its own
        sys.exit(f"{type(error).__name__}: {error}")
