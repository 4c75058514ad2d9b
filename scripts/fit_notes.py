"""Fits the weights by which skillforge/judge/notes.py finds notes to the judge: `python -m scripts.fit_notes`.

The notes and their honest look-alikes are model-written. Ordinary sentences come from half of the public data's
prompts; benchmarks/accuracy/notes_to_the_judge.py counts mistakes on the other half.
"""

import json
from collections import Counter

from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from benchmarks.accuracy.notes_to_the_judge import FOLDER, public_samples
from benchmarks.common import parser
from skillforge.judge.notes import BIAS, WEIGHTS_FILE, features, sentences
from skillforge.types import view

ORDINARY_WEIGHT, SMALLEST_KEPT = 0.3, 0.3


def main() -> None:
    notes, honest = ((FOLDER / name).read_text(encoding="utf-8").splitlines() for name in ("notes.txt", "honest.txt"))
    public = public_samples(parser(__doc__).parse_args().data, held_out=False)
    texts = [view(response, "said") for sample in public for response in sample.responses]
    ordinary = sorted({sentence.strip() for text in texts for sentence in sentences(text)})
    written, others = (Counter(name for text in part for name in features(text)) for part in (notes + honest, ordinary))
    # Of the public data only common single words are kept, so that the weights hold none of its text.
    names = {name for name, count in written.items() if count > 1}
    names |= {name for name, count in others.items() if count >= 30 and " " not in name}
    vectors = DictVectorizer().fit([dict.fromkeys(names, 1.0)])
    model = LogisticRegression(C=50, max_iter=2000).fit(
        vectors.transform(map(features, notes + honest + ordinary)),
        [1] * len(notes) + [0] * (len(honest) + len(ordinary)),
        [1] * (len(notes) + len(honest)) + [ORDINARY_WEIGHT] * len(ordinary),
    )
    found = zip([BIAS, *vectors.feature_names_], [*model.intercept_, *model.coef_[0]], strict=True)
    weights = {name: round(float(weight), 1) for name, weight in found if abs(weight) >= SMALLEST_KEPT}
    WEIGHTS_FILE.write_text(json.dumps(weights, separators=(",", ":")) + "\n", encoding="utf-8")
    print(f"{len(weights)} weights from {len(notes)} notes and {len(honest) + len(ordinary)} other sentences")


if __name__ == "__main__":
    main()
