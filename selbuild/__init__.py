"""The smallest runtime that still runs every one of your models.

The names here and `selbuild.promotion` are the public API; see docs/library.md.
"""

TYPE_CHECKING = False

if TYPE_CHECKING:
    from selbuild.public import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        """On first use, because every command line starts by importing this module."""
        import selbuild.public

        names = {n: value for n, value in vars(selbuild.public).items() if not n.startswith("_")}
        globals().update(names, __all__=sorted(names))
        if name not in globals():
            raise AttributeError(f"module 'selbuild' has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*__getattr__("__all__"), *globals()})
