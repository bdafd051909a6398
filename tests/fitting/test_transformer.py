import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import cellcut
from cellcut.fitting import METHODS
from cellcut.sklearn import Discretizer

FRAME, Y = load_iris(return_X_y=True, as_frame=True)


@pytest.mark.parametrize("method", METHODS)
def test_it_passes_scikit_learns_checks(method):
    check_estimator(Discretizer(method), on_skip=None)


def test_a_data_frame_keeps_its_column_names():
    transformer = Discretizer("caim").set_output(transform="pandas")
    codes = transformer.fit_transform(FRAME, Y)
    assert list(codes.columns) == transformer.model_.names == list(FRAME.columns)
    assert transformer.cuts_ == cellcut.fit(FRAME, Y, "caim").cuts


def test_weights_scale_the_codes_and_leave_a_missing_reading_missing():
    transformer = Discretizer("caim", weights=True).fit(FRAME.to_numpy(), Y)
    expected = np.array([2, np.nan, 2, 0]) * transformer.model_.weights
    np.testing.assert_allclose(transformer.transform([[9, np.nan, 9, 0]])[0], expected)


def test_its_options_can_be_searched_in_a_pipeline():
    pipeline = make_pipeline(Discretizer(), DecisionTreeClassifier(random_state=0))
    search = GridSearchCV(pipeline, {"discretizer__max_bins": [1, 3]}, cv=3).fit(FRAME, Y)
    assert search.best_params_ == {"discretizer__max_bins": 3}
    assert search.best_score_ > 0.9
