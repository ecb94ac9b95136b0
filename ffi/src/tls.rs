//! TLS settings for streams.
