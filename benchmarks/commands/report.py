"""The table of figures, and the verdict on each."""

import itertools

from benchmarks.commands.timing import Sample

QUICK_MS = 50
ELSEWHERE_MS = 100
MOST_GROWTH = 1.5
"""How much more a message may cost in bulk work on one story than on the next smaller one."""

_SMALLEST_FOR_GROWTH = 1000


def table(results, recipes, interfaces, sizes, floors, clock):
    """`results` has a `Sample`, or the text of a failure, by recipe, interface and size."""
    width = 7 * len(sizes)

    def row(label, cells, end=""):
        return f"{label:<24}" + " |".join(f"{cell:>{width}}" for cell in cells) + end

    def figures(recipe, name, what):
        found = (results.get((recipe, name, size)) for size in sizes)
        return "".join(
            f"{getattr(each, what):>7.0f}" if isinstance(each, Sample) else f"{'!' if each else '-':>7}"
            for each in found
        )

    yield row("", interfaces)
    yield row("Messages", ["".join(f"{size:>7}" for size in sizes)] * len(interfaces), "   SQL")
    yield row("Bare relay, ms", [f"{floors[name]:.1f}" if name in floors else "-" for name in interfaces])
    titles = {
        "quick": f"Until the answer is shown, or else the first change in the channel, ms (limit {QUICK_MS})",
        "model": "Until the model has the request, ms",
        "bulk": f"Bulk work, ms, and the longest wait in another channel (limit {ELSEWHERE_MS})",
    }
    for kind, title in titles.items():
        chosen = [recipe for recipe in recipes if recipe.kind == kind]
        yield from [f"\n{title}"] * bool(chosen)
        for recipe in chosen:
            taken = [s for (r, *_), s in results.items() if r == recipe and isinstance(s, Sample)]
            count = f"{max(len(s.statements) for s in taken):>6}" if taken and kind != "bulk" else ""
            yield row(recipe.label, [figures(recipe, name, clock) for name in interfaces], count)
            if kind == "bulk":
                yield row("  elsewhere", [figures(recipe, name, "elsewhere_ms") for name in interfaces])


def misses(results, clock):
    for (recipe, name, size), sample in results.items():
        where = f"{recipe.label}, {name}, {size:,} messages"
        if not isinstance(sample, Sample):
            yield f"{where}: {sample}"
        elif recipe.kind == "quick" and getattr(sample, clock) > QUICK_MS:
            yield f"{where}: {sample.ms:,.0f} ms, {sample.cpu_ms:,.0f} of CPU. {_profile(sample)}"
        elif sample.elsewhere_ms > ELSEWHERE_MS:
            yield f"{where}: another channel waited {sample.elsewhere_ms:,.0f} ms. {_profile(sample)}"
    costs = {}
    for (recipe, name, size), sample in results.items():
        if recipe.kind == "bulk" and size >= _SMALLEST_FOR_GROWTH and isinstance(sample, Sample):
            costs.setdefault(f"{recipe.label}, {name}", []).append((size, getattr(sample, clock) / size))
    for where, each in costs.items():
        for (small, before), (large, after) in itertools.pairwise(sorted(each)):
            if after > before * MOST_GROWTH:
                yield f"{where}: a message costs {after / before:.1f}x as much at {large:,} as at {small:,}."


def _profile(sample):
    if not sample.statements:
        return "No statements."
    ms, sql = max(sample.statements)
    text = " ".join(sql.split())
    text = text if len(text) < 200 else f"{text[:50]} … {text[-140:]}"
    total = sum(each for each, _ in sample.statements)
    return f"{len(sample.statements):,} statements took {total:,.0f} ms.\n    Slowest, {ms:,.0f} ms: {text}"
