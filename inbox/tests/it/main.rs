//! The inbox as a host uses it.

mod faults;
