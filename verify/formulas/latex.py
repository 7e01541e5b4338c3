"""Users' text in LaTeX."""

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


def as_text(text: str) -> str:
    """For use inside mathematics."""
    shown = "".join(character if character.isprintable() else " " for character in text)
    return rf"\text{{{shown.translate(_ESCAPES)}}}"
