"""Reads other products' exports, and plain files of messages, in bounded memory."""
