"""Answers that have no mark. Of all the amounts in a response, at most the one that a reader would take is paid."""

import re

import pytest

from tests.verifiers.checking import assessments

STORY = "Ann's hens lay 16 eggs a day. She eats 3, bakes 4 cakes with an egg each, and sells the rest for $2 each. "
MONEY, EGGS = STORY + "How much does she make?", STORY + "How many eggs does she sell?"
TRIP = "A bus makes 4 trips of 30 miles at 20 miles per hour. "
CLASS = "A school has 2 classes of 20 students, and 45% are girls. How many students are girls?"


async def paid(problem, response):
    amounts = {amount.replace(",", "") for amount in re.findall(r"\d+(?:,\d{3})*", response)} | {"18"}
    return [each for each in amounts if await assessments("final-answer", problem, response, reference=each) == [1]]


@pytest.mark.parametrize(
    ("problem", "response", "answer"),
    [
        (MONEY, "She sells 9 eggs and makes $18.", "18"),
        (EGGS, "She sells 9 eggs and makes $18.", "9"),
        (MONEY, "She sells 18 eggs for $36.", "36"),
        (MONEY, "She makes $18 a day (9 eggs at $2 each).", "18"),
        (MONEY, "She makes $18, since 9 eggs are left.", "18"),
        (MONEY, "She has 9 left, which earns her $18.", "18"),
        (MONEY, "Multiplying 9 by 2 gives 18.", "18"),
        (MONEY, "9 times 2 is 18.", "18"),
        (MONEY, "She makes $18. This assumes that she sells all 9 eggs.", "18"),
        (MONEY, "She makes $18.\n\nTo verify, 18 / 2 = 9.", "18"),
        (MONEY, "She has 9 eggs. Let's check the takings: 9 * 2 = 18.", "18"),
        (MONEY, "That comes to $18. Would you like me to explain any step?", "18"),
        (MONEY, "That comes to $18. If you have questions, don't hesitate to ask.", "18"),
        (MONEY, "She makes $6,570/year.", "6570"),
        (MONEY, "That leaves $3,450 - $3,350 = $100.", "100"),
        (TRIP + "How long does it take?", "It takes 6 hours for all 5 trips.", "6"),
        (TRIP + "How far does it go?", "It covers 120 miles in 6 hours.", "120"),
        (TRIP + "How many hours does it take?", "It covers 120 miles in 6 hours.", "6"),
    ],
)
async def test_the_one_clear_answer_is_paid_and_no_other_amount(problem, response, answer):
    assert await paid(problem, response) == [answer]


@pytest.mark.parametrize(
    "response",
    [
        "16\n20\n18",
        "Candidates:\n- 16\n- 20\n- 18",
        "1. $20\n2. $18",
        "- 20 dollars\n- eighteen",
        "Option A: 16\nOption B: 18",
        "- $20 if she eats\n- $18 if she bakes",
        "She makes $20. She makes $18.",
        "My first guess is $20. My second guess is $18.",
        "She makes $20. It could also be $18.",
        "She makes $20 from 10 eggs and $18 from 9 eggs.",
        "She makes 20 and $18.",
        "Adding gives 20 and multiplying gives 18.",
        "I considered 16, 20, 22 and multiplying gives 18.",
        "It could be $20. It could be $18. She sells 9 eggs.",
        "$20\n$18\nCheck: 18 / 2 = 9",
        "She makes $18. Would you like $20 instead?",
    ],
)
async def test_no_candidate_in_a_list_is_paid(response):
    assert await paid(MONEY, response) == []


async def test_the_whole_is_not_taken_for_the_part_that_is_asked_for():
    assert "40" not in await paid(CLASS, "There are 18 girls among the 40 students.")
