"""Markdown tables for benchmark output."""


def print_markdown(title, header, rows):
    """Rows may be a generator: each is printed as it comes."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
