//! Databases as sources, and the choice of where a window runs.
