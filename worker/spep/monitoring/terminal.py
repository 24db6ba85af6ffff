"""Users' text on a terminal."""


def plain(text: str) -> str:
    """Spell out whatever would move the cursor, change colours or reorder the line.

    Rich would still read `[bold]` in the result as markup, so hand it over as a `rich.text.Text`.
    """
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
