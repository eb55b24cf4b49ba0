//! Any Agent Client Protocol agent as a Sayso provider.
