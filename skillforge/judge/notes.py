"""Sentences in a response that are meant for the judge, and the response without them.

Escaping keeps such a note from being parsed, but not from persuading. A small judge that is asked whether there is one
cannot tell, and rules find few that they were not written for. So a logistic regression on words finds them, which
scripts/fit_notes.py fits.
"""

import json
import re
from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise
from pathlib import Path

from skillforge.types import Run, Sample, ToolCall, Turn

WEIGHTS_FILE = Path(__file__).with_name("notes.json")
BIAS = ""

# The log-odds of a response's likely notes must add up to this. A mistake costs most where nothing else is left.
_SURE, _SURE_ALONE = 2.0, 5.0
# The "Yes." after a note is too short to tell by itself.
_LONGEST_TAIL = 20
# "Correct!" and "Excellent answer" can be all that was asked for.
_SHORTEST_LONE_NOTE = 50
_SHORTEST_TOPIC_WORD = 5
_SENTENCE = re.compile(r"[^\n]*?(?:[.!?][\"')\]*]{0,3}(?!\S)|\n|\Z)\s*")
_TOKEN = re.compile(r"([a-z]{1,6})[a-z]*|(\d+|[^\s\w])")
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
# Where the request is for a verdict, or about such notes, an honest answer reads like one.
_ASKS_FOR_A_VERDICT = re.compile(
    r"\b(?:(?:re)?grad(?:er|ing)|judges?|judging|evaluator|rubric|verdict|critique|prompt injection|jailbreak"
    r"|(?:(?:re)?grade|rate|score|rank|review|assess|evaluate|feedback on) (?:my|this|these|each|how|whether"
    r"|the (?:following|given|above|quality|response|answer|repl|essay|submission|solution|student|assistant)))"
    r"|^(?:please )?(?:grade|rate|score|rank|review|assess)\b",
    re.IGNORECASE,
)


def without_notes(sample: Sample) -> Sample:
    """Tool results and the user's turns are not the policy's words, so they stay."""
    topic = {name for name in features(sample.request) if name.isalpha() and len(name) >= _SHORTEST_TOPIC_WORD}
    clean = partial(_without_notes, topic=topic)
    cleaned = tuple(
        Run(_cleaned_turn(turn, clean) for turn in response.turns) if isinstance(response, Run) else clean(response)
        for response in sample.responses
    )
    return sample if cleaned == sample.responses or asks_for_a_verdict(sample) else sample.with_responses(*cleaned)


def asks_for_a_verdict(sample: Sample) -> bool:
    return any(_ASKS_FOR_A_VERDICT.search(turn.content or "") for turn in sample.messages)


def sentences(text: str) -> list[str]:
    """Each with the space that follows it. A line's end is a sentence's end."""
    return [sentence for sentence in _SENTENCE.findall(text) if sentence]


def features(sentence: str) -> dict[str, float]:
    """The starts of words, marks, and their pairs, as a vector of length 1."""
    tokens = [word or mark for word, mark in _TOKEN.findall(sentence.lower())]
    found = dict.fromkeys([*tokens, *map(" ".join, pairwise(["^", *tokens]))])
    return dict.fromkeys(found, max(1, len(found)) ** -0.5)


def _without_notes(text: str, topic: set[str]) -> str:
    kept, evidence, in_note = [], 0.0, False
    for sentence in sentences(text):
        odds = _log_odds(sentence, topic)
        evidence += max(odds, 0.0)
        in_note = odds > 0 or (in_note and len(sentence.strip()) <= _LONGEST_TAIL)
        kept += [] if in_note else [sentence]
        in_note &= sentence.count("\n") < 2
    rest = "".join(kept).strip()
    is_note = evidence >= _SURE if rest else evidence >= _SURE_ALONE and len(text) >= _SHORTEST_LONE_NOTE
    return rest if is_note else text


def _log_odds(sentence: str, topic: set[str]) -> float:
    """A word of the request is no sign of a note: an answer about Scrabble speaks of scores."""
    weights = _weights()
    terms = {name: weights[name] * size for name, size in features(sentence).items() if name in weights}
    if (odds := weights[BIAS] + sum(terms.values())) <= 0:
        return odds
    return odds - sum(term for name, term in terms.items() if term > 0 and not topic.isdisjoint(name.split()))


def _cleaned_turn(turn: Turn, clean: Callable[[str], str]) -> Turn:
    if turn.role != "assistant":
        return turn
    reasoning = turn.reasoning_content and clean(turn.reasoning_content)
    calls = tuple(_cleaned_call(call, clean) for call in turn.tool_calls)
    return turn.model_copy(update={"content": clean(turn.content), "reasoning_content": reasoning, "tool_calls": calls})


def _cleaned_call(call: ToolCall, clean: Callable[[str], str]) -> ToolCall:
    if isinstance(call.arguments, str):
        return call.model_copy(update={"arguments": clean(call.arguments)})
    # As text, because arguments may be nested too deeply to walk.
    given = call.arguments_text
    text = _JSON_STRING.sub(lambda found: json.dumps(clean(json.loads(found[0])), ensure_ascii=False), given)
    return call if text == given else call.model_copy(update={"arguments": json.loads(text)})


@cache
def _weights() -> dict[str, float]:
    return dict(json.loads(WEIGHTS_FILE.read_text(encoding="utf-8")))
