//! Passes that make weights smaller.

mod channels;
mod compress;
mod halve;
mod quantize;
mod round;
