"""Text that ships inside the package: templates of C++, and tables of facts about a runtime."""

import re
from pathlib import Path


def template(beside: str, name: str, **values: object) -> str:
    """The file `name` in the folder of the module `beside`, with each `@KEY@` filled in."""
    text = (Path(beside).parent / name).read_text("utf-8")
    return re.sub(r"@(\w+)@", lambda key: str(values[key[1]]), text)


def table_rows(beside: str, name: str, **values: object) -> list[list[str]]:
    """Of such a file. Two spaces or more end a cell, `-` is an empty one, and `#` a comment."""
    lines = (line for line in template(beside, name, **values).splitlines() if line[0] != "#")
    return [["" if cell == "-" else cell for cell in re.split(" {2,}", line)] for line in lines]
