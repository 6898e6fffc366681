"""The peers' side of two benchmarks. It runs in their environment, without Keelwatch."""

import json
import os
import sys
import time

import numpy as np

os.environ["NUMBA_NUM_THREADS"] = "1"


def least_seconds(work, repeats):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def minirocket(dives, labels, folds, windows):
    """Its accuracy on whole dives, for each assignment of folds, and its time for a window."""
    from aeon.classification.convolution_based import MiniRocketClassifier

    right = []
    for seed, fold in enumerate(folds):
        said = np.empty_like(labels)
        for test in (fold == each for each in np.unique(fold)):
            center, scale = dives[~test].mean((0, 2)), dives[~test].std((0, 2))
            scaled = (dives - center[:, None]) / scale[:, None]
            model = MiniRocketClassifier(random_state=seed).fit(scaled[~test], labels[~test])
            said[test] = model.predict(scaled[test])
        right.append(float(np.mean(said == labels)))
    model = MiniRocketClassifier(random_state=0).fit(windows, labels)
    seconds = {n: least_seconds(lambda n=n: model.predict(windows[:n]), 20) / n for n in (1, 32)}
    return {"accuracy": right, "seconds": seconds}


def ioos_qc(values, low, high, spike, change, stuck):
    """One row a second, since its flat line test counts in whole seconds."""
    from ioos_qc import qartod

    times = np.arange(values.shape[1]).astype("datetime64[s]")
    tests = {
        "out_of_range": lambda x: qartod.gross_range_test(x, (float(low), float(high))),
        "spike": lambda x: qartod.spike_test(x, None, float(spike), method="differential"),
        "rate_of_change": lambda x: qartod.rate_of_change_test(x, times, float(change)),
        "stuck": lambda x: qartod.flat_line_test(x, times, int(stuck), int(stuck), 1e-12),
    }

    def run():
        return {name: [test(channel) for channel in values] for name, test in tests.items()}

    flagged = {
        name: np.argwhere(np.isin(flags, (qartod.QartodFlags.SUSPECT, qartod.QartodFlags.FAIL)))
        for name, flags in run().items()
    }
    return {
        "seconds": least_seconds(run, 3),
        "flagged": {k: v.tolist() for k, v in flagged.items()},
    }


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](**np.load(sys.argv[2]))))
