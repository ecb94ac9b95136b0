"""The pieces of a generated page."""


def heading(title: str, underline: str = "=") -> str:
    return f"{title}\n{underline * len(title)}\n\n"


def directive(name: str, argument: str = "", *lines: str) -> str:
    return "".join([f".. {name}:: {argument}\n", *(f"   {line}\n" for line in lines), "\n"])


def index(title: str, introduction: str, summaries: dict[str, str]) -> str:
    """Return a page with a table of other pages, which it adds to the navigation."""
    rows = (line for it in summaries for line in (f"* - :doc:`{it}`", f"  - {summaries[it]}"))
    table = directive("list-table", "", "", *rows)
    tree = directive("toctree", "", ":hidden:", "", *summaries)
    return f"{heading(title)}{introduction}\n\n{table}{tree}"


def from_comment(text: str, role: str = "literal") -> str:
    """Comments have code in backticks, as Markdown does. `role` is for what is only a name."""
    parts = text.split("`")
    for at, part in enumerate(parts):
        if at % 2 == 0:
            parts[at] = part.replace("\\", "\\\\").replace("*", r"\*").replace("_", r"\_")
        else:
            is_name = all(word.isidentifier() for word in part.split("."))
            # The escaped spaces vanish, and let the code touch a letter.
            parts[at] = f"\\ :{role}:`{part}`\\ " if is_name else f"\\ ``{part}``\\ "
    return "".join(parts).replace("\\ \n", "\n").removesuffix("\\ ")
