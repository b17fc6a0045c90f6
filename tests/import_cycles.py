"""Fail if modules import each other. import-linter holds only the layers between packages."""

import graphlib
import grimp

imports = grimp.build_graph("trtcompat", exclude_type_checking_imports=True, cache_dir=None)
needs = {module: imports.find_modules_directly_imported_by(module) for module in imports.modules}
graphlib.TopologicalSorter(needs).prepare()
