"""Latency, throughput, memory and disk through the gateway, each beside a baseline."""
