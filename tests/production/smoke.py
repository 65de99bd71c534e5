"""The main job with no extras. Run it as a script to check an installed build."""

import tempfile
from pathlib import Path

import numpy as np
import outward


def main():
    rng = np.random.default_rng(0)
    predictions = rng.uniform(1, 9, size=(3000, 2))
    outcomes = predictions * rng.lognormal(sigma=0.1, size=(3000, 2))
    errors = outcomes - predictions
    transport = outward.ot.fit(errors[:999])
    predictor = outward.conformalize(predictions[:1000], outcomes[:1000], predictions[:1000] ** 2)
    with tempfile.TemporaryDirectory() as folder:
        outward.save(transport, Path(folder, "transport"))
        outward.save(predictor, Path(folder, "predictor"))
        transport, predictor = (outward.load(Path(folder, it)) for it in ("transport", "predictor"))
    regions = predictor.predict(predictions[1000:], predictions[1000:] ** 2).region(0.9)
    covered = [
        transport.prediction_region(0.9).contains(errors[1000:]).mean(),
        regions.contains(outcomes[1000:]).mean(),
    ]
    assert all(0.85 < share < 0.95 for share in covered), covered
    # Files written on one platform must read on every other.
    for path in Path(__file__).parents[1].glob("fixtures/format-*/*.outward"):
        outward.load(path)
    print(f"outward {outward.__version__}: coverage {covered[0]:.3f} and {covered[1]:.3f}")


if __name__ == "__main__":
    main()
