"""Markdown tables for benchmark output."""


def print_markdown(title, header, rows):
    """Rows may be a generator: each is printed as it comes."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def rate_cell(report, figure="success_rate", decimals=1, interval_decimals=None):
    """A rate and its interval, such as "97.5% (96.3–98.3)"."""
    places = decimals if interval_decimals is None else interval_decimals
    low, high = (f"{100 * end:.{places}f}" for end in report.intervals[figure])
    return f"{report[figure]:.{decimals}%} ({low}–{high})"
