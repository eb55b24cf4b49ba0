//! A scripted model server on loopback, in the vendors' API dialects.
