"""Print the features that deepchecks' default takes for leaks, as JSON. Usage: FILE LABEL"""

import json
import os
import sys

os.environ["DISABLE_DEEPCHECKS_ANONYMOUS_TELEMETRY"] = "True"

import pandas
from deepchecks.tabular import Dataset
from deepchecks.tabular.checks import FeatureLabelCorrelation

DEFAULT_LIMIT = 0.8

data = Dataset(pandas.read_csv(sys.argv[1]), label=sys.argv[2])
scores = FeatureLabelCorrelation(random_state=0).run(data, with_display=False).value
print(json.dumps([name for name, score in scores.items() if score >= DEFAULT_LIMIT]))
