"""Folds, classifiers and calibration."""
