//! Passes that simplify arithmetic.
