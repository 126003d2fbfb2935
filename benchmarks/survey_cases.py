"""What the survey benchmarks share: labelled files, the error measure and a timer."""

import csv
import time

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from radsearch_env import locate, read_survey


def labelled_surveys(folder):
    """{name: (survey, true positions)} for the cases in the folder's truth.csv."""
    truth = {}
    for row in csv.DictReader((folder / "truth.csv").read_text().splitlines()):
        sources = truth.setdefault(row["case"], [])
        if row["x"]:
            sources.append((float(row["x"]), float(row["y"])))
    return {
        name: (read_survey(folder / f"{name}.csv"), np.reshape(sources, (-1, 2)))
        for name, sources in truth.items()
    }


def errors(truth, found):
    """For each true source, the distance to its partner in the best one-to-one matching. One left
    over is charged its distance to the nearest estimate, or infinity if there is none."""
    distances = cdist(truth, found)
    charged = distances.min(axis=1, initial=np.inf)
    rows, columns = linear_sum_assignment(distances)
    charged[rows] = distances[rows, columns]
    return charged


def timed_locate(survey, **options):
    began = time.process_time()
    result = locate(survey, **options)
    return result, time.process_time() - began
