"""The program's entry, which imports little until it can answer Ctrl-C."""

import gc
import os
import sys
from types import ModuleType


def main() -> None:
    # These savings suit a short process of our own, and the library must not impose them.
    # pydantic would search every installed package for plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # Even so it imports the means to search, which takes a tenth of a small run.
    loader = ModuleType("pydantic.plugin._loader")
    vars(loader).update(get_plugins=tuple)
    sys.modules.setdefault(loader.__name__, loader)
    # Nearly all that a run allocates lives until it ends, so frequent collections find nothing.
    gc.set_threshold(1_000_000)
    try:
        from selbuild.cli import main as program

        program.main()
    except KeyboardInterrupt:
        raise SystemExit(130) from None


if __name__ == "__main__":
    main()
