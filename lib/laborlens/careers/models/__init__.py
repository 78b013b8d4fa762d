"""The career models, each a `Predictor`."""
