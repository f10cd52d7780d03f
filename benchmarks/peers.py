"""The models that fewrisk is compared with, each on one thread."""

from typing import Any

from catboost import CatBoostClassifier
from imblearn.ensemble import BalancedRandomForestClassifier
from interpret.glassbox import ExplainableBoostingClassifier
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.suite import Table

PEERS = ("catboost", "ebm", "balanced_forest", "logistic")


def classifier(name: str, seed: int = 0) -> Any:
    return {
        "catboost": CatBoostClassifier(
            thread_count=1, verbose=False, allow_writing_files=False, random_seed=seed
        ),
        "ebm": ExplainableBoostingClassifier(
            outer_bags=4, interactions=0, n_jobs=1, random_state=seed
        ),
        "balanced_forest": BalancedRandomForestClassifier(n_estimators=300, random_state=seed),
        "logistic": LogisticRegressionCV(
            l1_ratios=(0,), scoring="neg_log_loss", max_iter=1000, use_legacy_attributes=False
        ),
    }[name]


def preprocessing(table: Table) -> ColumnTransformer:
    """Median imputation with missing flags, scaling, and one-hot coding."""
    numeric = [name for name in table.features if name not in table.categorical]
    imputer = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False, max_categories=32)
    return ColumnTransformer(
        [
            ("numbers", make_pipeline(imputer, StandardScaler()), numeric),
            ("categories", encoder, table.categorical),
        ]
    )


def peer(name: str, table: Table, seed: int = 0) -> Pipeline:
    """Unfitted. `[0]` is the preprocessing and `[-1]` the classifier."""
    return make_pipeline(preprocessing(table), classifier(name, seed))
