"""Made-up years of four people's chats, with model-labelled cases. See docs/benchmarks.md."""
