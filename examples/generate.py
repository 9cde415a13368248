"""Write the data of examples/churn from a seed. Every row is made up."""

import csv
import math
import random
import sys
from pathlib import Path

PLANS = {"basic": 20, "plus": 45, "family": 70}
COUNTRIES = ["DE", "FR", "NO", "PL", "SE"]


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


def write_example(folder: Path) -> None:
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


if __name__ == "__main__":
    write_example(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent / "churn" / "data")
