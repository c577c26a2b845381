//! Reductions over runs and groups of rows.
