//! The adapter trait, and the guard that holds every provider to the Sayso contract.
