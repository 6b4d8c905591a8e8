"""The predictions of fitted estimators, without the libraries' overhead for each call."""
