"""The classifier inside the stored `DecisionClassifier`s. Their pickles name this module and class."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin


class NearestMean(ClassifierMixin, BaseEstimator):
    """Holds only lists, so that its pickle does not depend on a release of scikit-learn or numpy."""

    def fit(self, X, y):
        self.names_ = sorted(set(y))
        self.means_ = [np.asarray(X)[np.asarray(y) == name].mean(0).tolist() for name in self.names_]
        return self

    @property
    def classes_(self):
        return np.array(self.names_)

    def decision_function(self, X):
        offsets = np.asarray(X)[:, None] - np.array(self.means_)
        return -(offsets**2).sum(-1)

    def predict_proba(self, X):
        weights = np.exp(self.decision_function(X))
        return weights / weights.sum(1, keepdims=True)
