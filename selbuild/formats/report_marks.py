"""How each format of a report starts, so that a later run knows the file for its own."""

_STARTS = (
    "selbuild {}\n",
    "### selbuild {}\n",
    "<!-- Written by selbuild {} -->\n",
    ".. Written by selbuild {}\n",
    "<!DOCTYPE html>\n<!-- Written by selbuild {} -->\n",
    '{{\n  "report": "{}",\n',
    "::notice title=selbuild::",
)


def is_report(head: str, command: str) -> bool:
    """Whether a file that starts with `head`, 100 characters or more, is a report of `command`."""
    return head.replace("\r\n", "\n").startswith(tuple(start.format(command) for start in _STARTS))
