"""One module for each verb. Each works on one store and returns a result; none prints."""
