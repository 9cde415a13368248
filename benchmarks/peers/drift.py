"""Print the columns in which a peer finds drift by default: drift.py PEER BEFORE AFTER"""

import json
import os
import sys

os.environ |= {"DO_NOT_TRACK": "1", "DISABLE_DEEPCHECKS_ANONYMOUS_TELEMETRY": "True"}

import pandas as pd


def evidently(before: pd.DataFrame, after: pd.DataFrame) -> list[str]:
    from evidently import Report
    from evidently.presets import DataDriftPreset

    outcome = Report([DataDriftPreset()], include_tests=True).run(after, before).dict()
    failed = (test for test in outcome["tests"] if test["status"].value == "FAIL")
    return [name for test in failed if (name := test["metric_config"]["params"].get("column"))]


def deepchecks(before: pd.DataFrame, after: pd.DataFrame) -> list[str]:
    from deepchecks.tabular import Dataset
    from deepchecks.tabular.checks import FeatureDrift

    first = Dataset(before)
    second = Dataset(after, cat_features=first.cat_features)
    scores = FeatureDrift().run(first, second, with_display=False).value
    # The threshold of its default condition.
    return [name for name, found in scores.items() if (found["Drift score"] or 0) >= 0.2]


if __name__ == "__main__":
    peer, *paths = sys.argv[1:]
    # Keys and times always differ, and are left out to spare the peers that work.
    skipped = ("order_id", "tracking", "placed_at")
    tables = [pd.read_csv(path, usecols=lambda name: name not in skipped) for path in paths]
    print(json.dumps({"evidently": evidently, "deepchecks": deepchecks}[peer](*tables)))
