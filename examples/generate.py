"""Write the data of examples/churn and examples/tutor from a seed. Every row is made up."""

import csv
import json
import math
import random
import sys
from pathlib import Path

PLANS = {"basic": 20, "plus": 45, "family": 70}
COUNTRIES = ["DE", "FR", "NO", "PL", "SE"]
NAMES = ["Ada", "Bo", "Chen", "Dara", "Emil", "Farah", "Goran", "Hana", "Ines", "Jun"]
THINGS = ["apples", "beads", "coins", "marbles", "pencils", "shells", "stamps", "stickers"]
PLACES = ["beach", "fair", "library", "market", "park", "station"]


def customer(rng: random.Random, number: int) -> dict[str, object]:
    plan = rng.choices(list(PLANS), [5, 3, 2])[0]
    tenure, tickets = rng.randrange(1, 120), int(rng.expovariate(0.7))
    rating = rng.choices([1, 2, 3, 4, 5], [1, 2, 3, 4, 3])[0]
    odds = math.exp(0.4 * tickets - 0.02 * tenure - 0.3 * rating + 0.5)
    churned = rng.random() < odds / (1 + odds)
    return {
        "customer_id": f"c-{number:05}",
        "email": f"customer{number}@example.com",
        "plan": plan,
        "country": rng.choice(COUNTRIES),
        "tenure_months": tenure,
        "monthly_fee": round(PLANS[plan] * rng.uniform(0.8, 1.2), 2),
        "data_gb": round(rng.lognormvariate(2, 0.6), 1),
        "support_tickets": tickets,
        "rating": rating,
        # Leakage: only those who left were ever refunded.
        "refund": round(rng.uniform(5, 60), 2) if churned else "",
        "churned": int(churned),
    }


def write_churn(folder: Path) -> None:
    rng = random.Random(7)
    rows = [customer(rng, number) for number in range(1, 1701)]
    training, test, serving = rows[:1000], rows[1000:1300], rows[1300:]
    # Leakage: some training rows are tested on.
    test += training[:12]
    # Validation: a new plan, which is fine, and an error code, which is not.
    for row in serving[5::40]:
        row["plan"] = "student"
    test[41]["tenure_months"] = -1
    for row in serving:
        del row["churned"]
        # Skew: production logs this in another unit.
        row["data_gb"] = round(float(str(row["data_gb"])) * 8, 1)
    folder.mkdir(parents=True, exist_ok=True)
    for name, snapshot in {"train": training, "test": test, "serving": serving}.items():
        with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(snapshot[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(snapshot)


def problem(rng: random.Random) -> tuple[str, str]:
    name, other = rng.sample(NAMES, 2)
    things, place = rng.choice(THINGS), rng.choice(PLACES)
    start, bought, given = rng.randrange(20, 99), rng.randrange(2, 60), rng.randrange(2, 20)
    question = (
        f"{name} has {start} {things} and finds {bought} more at the {place}. Then {name} gives "
        f"{given} {things} to {other}. How many does {name} have left?"
    )
    return question, f"{start} + {bought} - {given} = {start + bought - given}"


def conversation(question: str, answer: str) -> dict[str, object]:
    turns = {"system": "You are a patient tutor.", "user": question, "assistant": answer}
    return {"messages": [{"role": role, "content": text} for role, text in turns.items()]}


def write_tutor(folder: Path) -> None:
    rng = random.Random(7)
    training, benchmark = ([problem(rng) for _ in range(rows)] for rows in (120, 40))
    # Contamination: three questions of the benchmark are in training, each in a disguise.
    disguises = [
        str.lower,
        "Help me with this one. {}".format,
        lambda q: q.replace("finds", "gets"),
    ]
    for number, disguise in enumerate(disguises, 1):
        question, answer = benchmark[7 * number]
        training[30 * number] = disguise(question), answer
    files = {
        "train": [conversation(*pair) for pair in training],
        "arithmetic": [{"question": question, "answer": answer} for question, answer in benchmark],
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in files.items():
        lines = "".join(f"{json.dumps(row)}\n" for row in rows)
        (folder / f"{name}.jsonl").write_text(lines, encoding="utf-8", newline="\n")


def write_examples(folder: Path) -> None:
    write_churn(folder / "churn" / "data")
    write_tutor(folder / "tutor" / "data")


if __name__ == "__main__":
    write_examples(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
