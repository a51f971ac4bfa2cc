"""The program's entry, which imports little until it can answer Ctrl-C."""

import gc
import os


def main() -> None:
    # These savings suit a short process of our own, and the library must not impose them.
    # pydantic would search every installed package for plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # Nearly all that a run allocates lives until it ends, so frequent collections find nothing.
    gc.set_threshold(1_000_000)
    try:
        from selbuild.cli import main as program

        program.main()
    except KeyboardInterrupt:
        raise SystemExit(130) from None


if __name__ == "__main__":
    main()
