"""The error that stands for bad input, as opposed to a fault in fewrisk."""


class FewriskError(ValueError):
    """Input that fewrisk refuses. The message gives the rule, the value and the remedy."""
