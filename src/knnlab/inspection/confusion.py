"""Confusion matrices, and the pooling of classes that keeps them readable."""

import numpy as np

from knnlab.data.dataset import Dataset

MAX_DISPLAYED_CLASSES = 20


def compute_confusion_matrix(y_true: np.ndarray, y_pred: np.ndarray, n_classes: int) -> np.ndarray:
    """Count the rows by true class (axis 0) and predicted class (axis 1), given as indices."""
    counts = np.bincount(y_true * n_classes + y_pred, minlength=n_classes**2)
    return counts.reshape(n_classes, n_classes)


def pool_small_classes(dataset: Dataset) -> tuple[list[str], np.ndarray]:
    """Merge the smallest classes into one, if there are more than `MAX_DISPLAYED_CLASSES`.

    Returns
    -------
    labels : list of str
        The labels to display.
    label_indices : ndarray of shape (n_classes,)
        The index in `labels` of each class of `dataset`.
    """
    assert dataset.classes is not None
    if dataset.n_classes <= MAX_DISPLAYED_CLASSES:
        return list(dataset.classes), np.arange(dataset.n_classes)
    largest_first = np.argsort(-np.bincount(dataset.target), kind="stable")
    kept_classes = np.sort(largest_first[: MAX_DISPLAYED_CLASSES - 1])
    label_indices = np.full(dataset.n_classes, len(kept_classes))
    label_indices[kept_classes] = np.arange(len(kept_classes))
    labels = [dataset.classes[index] for index in kept_classes]
    labels.append(f"({dataset.n_classes - len(kept_classes)} others)")
    return labels, label_indices
