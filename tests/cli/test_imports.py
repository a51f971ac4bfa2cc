"""What imports what."""

import sys
from graphlib import TopologicalSorter

import grimp
from support import FIXTURES, run_ok


def test_no_module_imports_itself_through_others():
    graph = grimp.build_graph("selbuild", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    # torchgen's constructors are methods of the selector, so they must reach the readers.
    imports["selbuild.model.selector"] -= graph.find_descendants("selbuild.formats")
    assert len(list(TopologicalSorter(imports).static_order())) > 100


def test_ctrl_c_during_start_up_ends_quietly():
    script = (
        "import sys\n"
        "class Interrupt:\n"
        "    def find_spec(name, *_):\n"
        "        if name == 'click': raise KeyboardInterrupt\n"
        "sys.meta_path.insert(0, Interrupt)\n"
        "from selbuild.__main__ import main\n"
        "try: main()\n"
        "except SystemExit as end: print(end.code)"
    )
    assert run_ok(sys.executable, "-c", script) == "130\n"


def test_emitting_from_models_imports_no_large_library(tmp_path):
    script = (
        "import sys; from selbuild.cli.main import run; run(sys.argv[1:])\n"
        "print([*sys.modules.keys() & {'yaml', 'rich', 'lief', 'torch'}])"
    )
    arguments = ("emit", FIXTURES / "models", "-o", tmp_path)
    assert run_ok(sys.executable, "-c", script, *arguments) == "[]\n"
