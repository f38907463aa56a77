"""Training and evaluating the models that a model file stores."""
