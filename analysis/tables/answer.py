"""A study's result in a sentence, which claims no more than its intervals do."""

from collections.abc import Sequence

from analysis.compare.head_to_head import changes_of
from analysis.results import Analysis
from analysis.stats.summary import headline_of
from analysis.tables.enough import summarise_sweep, tradeoff_metrics
from memreel.common.errors import pluralise


def answer(results: Analysis) -> str:
    """Say which setting of a sweep is enough. Failing that, say what the leader changes."""
    best, names, sweep = results.at_its_best(), by_rank(results), summarise_sweep(results)
    if not names or (sweep and best.enough.get(tradeoff_metrics(results)[0])):
        return " ".join(sweep)
    compared = [name for name in names if results.baseline_of(name)]
    leader, *others = compared or names
    rates = {
        m: rate
        for m in headline_of(results.metrics)
        if (rate := best.point[leader].get(m)) is not None
    }
    first, subject, opening = best.metric(next(iter(rates))), results.label(leader), ""
    if (
        first.better
        and not sweep
        and (rivals := [n for n in others if not results.conditions[n].privileged])
    ):
        verb = "shares" if best.point[rivals[0]][first.key] == rates[first.key] else "has"
        among = f"{len(rivals) + 1} conditions{' besides the baseline' if compared else ''}"
        opening, subject = f"Of the {among}, {subject} {verb} the best {first.label}. ", "it"
    if compared:
        return " ".join([opening + finding(results, leader, subject), *sweep])
    listed = _listed([f"{best.metric(m).label} {rate:.3f}" for m, rate in rates.items()])
    return " ".join([f"{opening}With no baseline to compare with, {subject} has {listed}.", *sweep])


def by_rank(results: Analysis) -> list[str]:
    """Order the conditions by the first headline metric, with the privileged ones last."""
    if not results.metrics:
        return []
    key, point = headline_of(results.metrics)[0], results.at_its_best().point
    sign = 1 if results.metric(key).better == "lower" else -1
    rates = {n: rate for n in results.conditions if (rate := point[n].get(key)) is not None}
    return sorted(rates, key=lambda name: (results.conditions[name].privileged, sign * rates[name]))


def finding(results: Analysis, name: str, subject: str = "") -> str:
    """Say what a condition changes against its baseline."""
    shown, undecided = [], []
    for key, change in changes_of(results, name).items():
        label, span = change.label, f"{change.theirs:.3f} to {change.ours:.3f}"
        if key not in headline_of(results.metrics):
            continue
        if change.verdict == "undecided":
            undecided.append(f"{label} ({span})")
        elif change.verdict == "no difference":
            shown.append(f"keeps {label} within {change.effect:g}")
        else:
            shown.append(f"{'raises' if change.diff > 0 else 'lowers'} {label} from {span}")
    subject, stories = subject or results.label(name), pluralise(results.n_stories, "story")
    clauses = [f"{subject} {_listed(shown)}"] if shown else []
    if undecided:
        subject = "it" if shown else subject
        clauses.append(
            f"{stories} cannot tell whether {subject} changes {_listed(undecided, 'or')}"
        )
    baseline = results.label(str(results.baseline_of(name)))
    sentence = f"Against {baseline}: {'; '.join(clauses) or f'{subject} has no case in common'}."
    return sentence + (" Rates are corrected with a labelled sample." if results.corrected else "")


def _listed(items: Sequence[str], word: str = "and") -> str:
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if items[1:] else items[0]
