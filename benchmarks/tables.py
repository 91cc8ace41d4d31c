"""Markdown tables on standard output."""


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(title, *columns):
    print(f"\n{title}\n")
    row(*columns)
    print("|" + "---|" * len(columns))
