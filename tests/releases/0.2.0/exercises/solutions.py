"""One solution to each exercise in knn.ipynb. Try the exercise before you read it."""

import numpy as np


def knn_regression(x_train, y_train, x_new, k):
    distances = np.sqrt(((x_train - x_new) ** 2).sum(axis=1))
    nearest = np.argsort(distances)[:k]
    return y_train[nearest].mean()


def knn_classifier(x_train, y_train, x_new, k):
    distances = np.sqrt(((x_train - x_new) ** 2).sum(axis=1))
    nearest = np.argsort(distances)[:k]
    classes, votes = np.unique(y_train[nearest], return_counts=True)
    return classes[votes.argmax()]


def bias_and_variance(fits, truth):
    return fits.mean(axis=0) - truth, fits.var(axis=0)


def expected_error(bias, variance, noise_sd):
    return noise_sd**2 + np.mean(bias**2) + np.mean(variance)


def accuracy(x_train, y_train, x_test, y_test, k):
    predicted = np.array([knn_classifier(x_train, y_train, row, k) for row in x_test])
    return np.mean(predicted == y_test)


def cross_validate(x, y, folds, k):
    return [accuracy(x[train], y[train], x[test], y[test], k) for train, test in folds]


def weighted_vote(classes, distances):
    weights = distances == 0 if distances.min() == 0 else 1 / distances
    return max(np.unique(classes), key=lambda one: weights[classes == one].sum())


def prediction_variance(first, second):
    return np.mean(first != second) / 2


def standardise(x_train, x_test):
    mean, sd = x_train.mean(axis=0), x_train.std(axis=0)
    return (x_train - mean) / sd, (x_test - mean) / sd


def choose_k(x, y, folds, ks):
    return max(ks, key=lambda k: np.mean(cross_validate(x, y, folds, k)))
