//! The Sayso inbox over HTTP: API, event streams, chat widget and inbox page.
