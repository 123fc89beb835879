"""``skcrowd train``, whose line format and model file are the only interface to this package."""
