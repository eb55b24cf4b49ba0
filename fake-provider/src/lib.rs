//! A scriptable Sayso provider, correct by default, with switchable faults.
