"""Markdown tables, as they stand in the docs."""


def print_table(header, rows):
    print()
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")


def percent(share, digits=2):
    return "-" if share is None else f"{share:.{digits}%}"
