"""Reports of logs and of models, each one HTML file."""
