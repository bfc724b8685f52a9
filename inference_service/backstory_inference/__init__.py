"""The inference service: a language model behind one streaming gRPC contract."""
