"""Run the tuning of the `tune_dataset2` stage on seeds that were not used to design the stage."""

import runpy

import numpy as np

from datasets import PROJECT_ROOT
from knnlab.lesson.analyses.generate_synthetic import generate_dataset2
from knnlab.lesson.params import LessonParams
from knnlab.pipeline.params import read_params

SEEDS = range(1000, 1020)


def main() -> None:
    params = read_params(LessonParams, PROJECT_ROOT)
    assert isinstance(params, LessonParams)
    config = params.dataset2
    tune_and_test = runpy.run_path(str(PROJECT_ROOT / "src/tune_dataset2.py"))["tune_and_test"]

    accuracies: dict[str, list[float]] = {"tuned": [], "untuned": []}
    for seed in SEEDS:
        dataset = generate_dataset2(config.rows, config.features, config.informative, seed)
        result = tune_and_test(dataset, params.model_copy(update={"seed": seed}))
        tuned_accuracy = result.test.tuned.value
        accuracies["tuned"].append(tuned_accuracy)
        accuracies["untuned"].append(result.test.untuned.value)
        hyperparameters = result.search.best_hyperparameters
        print(f"seed {seed}: {tuned_accuracy:.3f} with {hyperparameters}", flush=True)

    for name, scores in accuracies.items():
        standard_error = np.std(scores, ddof=1) / len(scores) ** 0.5
        print(f"{name}: mean {np.mean(scores):.4f}, standard error {standard_error:.4f}")


if __name__ == "__main__":
    main()
