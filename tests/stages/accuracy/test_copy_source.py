"""The code that repro scripts copy is complete, even on paths that no other test takes."""

import ast
import builtins
import symtable
from collections import Counter

from compilewatch.contract.workloads import WORKLOADS
from compilewatch.engine.lookup import find_class
from compilewatch.engine.scripts import repro_main
from compilewatch.engine.scripts.carried_modules import CarriedModules
from compilewatch.engine.scripts.copy_source import copy_source
from compilewatch.engine.subjects import workloads


def globals_used(table):
    used = {each.get_name() for each in table.get_symbols() if each.is_global() and each.is_referenced()}
    return used.union(*map(globals_used, table.get_children()))


def test_each_name_is_defined_once():
    shows = [each for name, each in vars(repro_main).items() if name.startswith("show_")]
    classes = [find_class(workloads.__name__, name) for name in WORKLOADS]
    source = "\n".join(copy_source(CarriedModules, repro_main.main, *shows, *classes))
    table = symtable.symtable(source, "repro.py", "exec")
    defined = {each.get_name() for each in table.get_symbols() if each.is_assigned() or each.is_imported()}
    assert globals_used(table) - defined - set(dir(builtins)) == set()
    definitions = Counter(each.name for each in ast.parse(source).body if hasattr(each, "name"))
    assert [name for name, count in definitions.items() if count > 1] == []
