//! Serves Transom's tables over the PostgreSQL protocol.
