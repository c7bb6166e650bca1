"""The scikit-learn estimators, and the only code that knows data frames."""
