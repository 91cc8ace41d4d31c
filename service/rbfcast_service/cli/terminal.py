"""What the commands show to a person. It all goes to standard error, so that results can be piped."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager


def printable(text: str) -> str:
    """Control characters in a name or a header stay text, instead of steering the terminal."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def say(text: str) -> None:
    print(printable(text), file=sys.stderr)


def say_topics(topics: Iterable[tuple[str, str]]) -> None:
    for topic, text in topics:
        say(f"{topic:9} {text}")


@contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("reading", total=1)
        yield lambda fraction, stage: bar.update(task, completed=fraction, description=stage)
