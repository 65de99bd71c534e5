"""Draw the picture of the manual's page on regions: python region_pictures.py [file]."""

import sys

import matplotlib.pyplot as plt
import numpy as np
from outward import ot

x, noise = np.random.default_rng(0).normal(size=(2, 999))
T = ot.fit(np.c_[x, x**2 + 0.4 * noise])

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4.2), layout="constrained")
T.plot(left, coverage=[0.5, 0.9])
left.set_title("T.plot()")
T.quantile_region(0.9).plot(right, color="C1", label="quantile_region(0.9)")
T.prediction_region(0.9).plot(right, label="prediction_region(0.9)")
right.legend(loc="upper center")
right.set_title("region.plot()")
for path in sys.argv[1:]:
    figure.savefig(path, dpi=90)
