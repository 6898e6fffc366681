"""`keelwatch adapter`: listens to a bus or a server, and publishes the pipeline's channels."""
