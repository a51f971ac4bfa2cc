"""`native_functions.yaml` through the YAML parser, which most runs can do without."""

from collections.abc import Iterator

from selbuild.diagnostics import failure
from selbuild.formats.document import parse_document
from selbuild.model.frozen import Foreign, Listed, Mapped


class _Entry(Foreign):
    func: str
    variants: Listed[list[str]] | None = None
    autogen: Listed[list[str]] | None = None
    tags: Listed[list[str]] | None = None
    dispatch: Mapped[dict[str, object]] | None = None
    structured_delegate: str | None = None
    # For autograd, which is the only one to ask.
    ufunc_inner_loop: Mapped[dict[str, object]] | None = None
    manual_cpp_binding: bool = False


def parse_entries(text: str, path: str) -> Iterator[dict[str, str]]:
    """A list, or the keys of a mapping, become one text."""
    document = parse_document(text, path)
    entries = document.data if isinstance(document.data, list) else []
    keys = {key for entry in entries if isinstance(entry, dict) for key in entry}
    if "func" not in keys or "op" in keys:
        message = "this is not ATen's native_functions.yaml, which is a list of 'func' entries"
        raise failure("unknown-format", message, path, "pass a kernel library with --kernels")
    for entry in document.validated(list[_Entry], entries):
        fields = entry.model_dump(exclude_defaults=True)
        yield {
            key: ", ".join(v) if isinstance(v, list | dict) else str(v) for key, v in fields.items()
        }
