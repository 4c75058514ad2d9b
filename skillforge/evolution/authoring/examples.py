"""The training cases that the author may learn from, each with a reason for its label."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from skillforge.evaluation import is_decisive
from skillforge.evaluation.measures import Measure
from skillforge.evolution.authoring.author import Author
from skillforge.evolution.authoring.feedback import FeedbackExample
from skillforge.evolution.search.racing import margins
from skillforge.types import Case, Judgment

# An author that doubts more than this share has not understood the standard; the labels are not to blame.
_MOST_DOUBTED = 0.5


@dataclass
class ExamplePool:
    # In the order of the shown cases; None where a case is kept from the author.
    cases: list[Case | None]
    doubted: list[tuple[Case, str]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    _times_shown: Counter[int] = field(default_factory=Counter)

    def examples(self) -> list[FeedbackExample]:
        """Subsets take turns, as do passes and failures, so that any batch covers them all."""
        kinds: dict[object, list[Case]] = {}
        for case in filter(None, self.cases):
            kinds.setdefault((case.subset, any(case.correct or ())), []).append(case)
        return [FeedbackExample(case) for turn in zip_longest(*kinds.values()) for case in turn if case]

    def feedback(self, judgments: Sequence[Judgment], count: int) -> list[FeedbackExample]:
        """Failures, then the narrowest successes, and a few clear ones to keep right. Empty if nothing failed.

        Those that the author has seen least often come first. A case that no judge can win says nothing of a skill.
        """
        met = [
            (place, case, judgment)
            for place, (case, judgment) in enumerate(zip(self.cases, judgments, strict=False))
            if case and is_decisive(case) and judgment.status == "ok"
        ]
        found = margins(Measure.on([case for _, case, _ in met]), [j for _, _, j in met]) if met else []
        if all(margin > 0 for margin in found):
            return []
        ranked = sorted(range(len(met)), key=lambda n: (found[n] > 0, self._times_shown[met[n][0]], found[n]))
        hard, rest = ranked[: count - count // 4], ranked[count - count // 4 :]
        chosen = [(*met[n], found[n] > 0) for n in [*hard, *sorted(rest, key=lambda n: -found[n])[: count // 4]]]
        self._times_shown.update(place for place, *_ in chosen)
        return [FeedbackExample(case, judgment, is_right) for _, case, judgment, is_right in chosen]


async def explained(shown: Sequence[Case], author: Author, most: int) -> ExamplePool:
    pool = ExamplePool(list(shown))
    lacking = [index for index, case in enumerate(shown) if not case.explanation]
    unexplained = lacking[:most] if author.plan.thorough else []
    considered = len(shown) - len(lacking) + len(unexplained)
    answers = dict(zip(unexplained, await author.explain([shown[index] for index in unexplained]), strict=True))
    doubts = {index: answer.explanation for index, answer in answers.items() if answer and answer.confidence == "low"}
    if len(doubts) > _MOST_DOUBTED * considered:
        pool.warnings.append(f"the author doubted {len(doubts)} of {considered} labels, too many to be believed")
        return pool
    for index, answer in answers.items():
        if index in doubts:
            pool.cases[index] = None
            pool.doubted.append((shown[index], doubts[index]))
        elif answer:
            pool.cases[index] = shown[index].model_copy(update={"explanation": answer.explanation})
    return pool
