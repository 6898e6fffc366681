"""ZeroMQ between the service, its adapters and its clients."""
