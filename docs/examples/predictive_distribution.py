"""Draw docs/images/predictive-distribution.png."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from outward import ot


def main():
    scores = np.random.default_rng(0).normal(size=(199, 2))
    scores[:, 1] = 0.5 * scores[:, 1] + 0.5 * scores[:, 0] ** 2
    transport = ot.fit(scores)
    law = transport.predictive_distribution()

    box = (-4, 4, -2.5, 5.5)
    grid = np.stack(np.meshgrid(np.linspace(*box[:2], 400), np.linspace(*box[2:], 400)), axis=-1)
    figure, (left, middle, right) = plt.subplots(1, 3, figsize=(10, 3.3), layout="constrained")
    labels = transport.label(grid)
    walls = (np.diff(labels, axis=0)[:, 1:] != 0) | (np.diff(labels, axis=1)[1:] != 0)
    left.imshow(walls, extent=box, origin="lower", cmap="Greys", vmax=2)
    left.scatter(*scores.T, s=3)
    logs = np.log10(law.pdf(grid))
    image = middle.imshow(logs, extent=box, origin="lower", vmin=-5, vmax=0)
    figure.colorbar(image, shrink=0.8)
    right.scatter(*law.sample(4000, rng=1).T, s=2, linewidths=0)
    titles = "199 scores and their 200 cells", "Density, log10", "4,000 draws"
    for ax, title in zip((left, middle, right), titles, strict=True):
        ax.set(title=title, xlim=box[:2], ylim=box[2:], aspect="equal")
    figure.savefig(Path(__file__).parents[1] / "images" / "predictive-distribution.png", dpi=80)


if __name__ == "__main__":
    main()
