//! Checks that prove an adapter or a real agent keeps the Sayso contract.
