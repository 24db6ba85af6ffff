"""Prints each result as a Markdown table, and keeps the tables and their figures in a folder."""

from matplotlib.figure import Figure


class Report:
    def __init__(self, folder, part):
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._page = folder, folder / f"{part}.md"
        self._page.write_text("")

    def table(self, title, headings, rows):
        lines = [headings, ["---"] * len(headings), *([_spelled(cell) for cell in row] for row in rows)]
        text = f"### {title}\n\n" + "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
        print(text, flush=True)
        with self._page.open("a") as page:
            print(text, file=page)

    def figure(self, file, title, x_label, y_label, panels):
        """`panels` maps a panel's title to its curves, a curve's name to its points, and x to y."""
        figure = Figure(figsize=(4.2 * len(panels), 3.3), layout="constrained")
        figure.suptitle(title)
        for axes, (name, curves) in zip(
            figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
        ):
            xs = list(dict.fromkeys(x for points in curves.values() for x in points))
            for (label, points), marker in zip(curves.items(), "os^vD", strict=False):
                axes.plot([xs.index(x) for x in points], list(points.values()), marker=marker, label=label)
            axes.set_xticks(range(len(xs)), [f"{x:,}" for x in xs])
            axes.set(title=name, xlabel=x_label, ylabel=y_label, ylim=(0, 1.08 * axes.get_ylim()[1]))
            axes.legend(fontsize="small")
            rows = [[label, *(points.get(x, "") for x in xs)] for label, points in curves.items()]
            self.table(f"{title}: {name}, {y_label}", [x_label, *xs], rows)
        figure.savefig(self._folder / f"{file}.png", dpi=80)


def _spelled(cell):
    return f"{cell:.3f}" if isinstance(cell, float) else cell
