"""What the three services share: settings, logs, the gRPC server and calls between peers."""
