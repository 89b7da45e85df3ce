"""With this folder on PYTHONPATH and PATH, the stages' `cuda` device talks to stand_in.py."""

import sys
from importlib.machinery import PathFinder


class Finder:
    """Waits for the import, because a stage sets variables that torch must see before it is imported."""

    @staticmethod
    def find_spec(name, path=None, target=None):
        if name != "compilewatch.engine.devices.cuda":
            return None
        spec = PathFinder.find_spec(name, path)
        load = spec.loader.exec_module

        def load_and_install(module):
            load(module)
            __import__("stand_in").install(module)

        spec.loader.exec_module = load_and_install
        return spec


sys.meta_path.insert(0, Finder)
