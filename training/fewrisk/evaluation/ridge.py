"""The penalty of a logistic regression, which scikit-learn 1.10 renamed."""

from sklearn.linear_model import LogisticRegression


def ridge(prior_variance: float) -> dict[str, float]:
    """The parameter of `LogisticRegression` that gives each weight this prior variance."""
    has_alpha = "alpha" in LogisticRegression().get_params()
    return {"alpha": 1 / prior_variance} if has_alpha else {"C": prior_variance}
