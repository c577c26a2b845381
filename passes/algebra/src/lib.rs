//! Passes that simplify arithmetic.

mod aliases;
mod arithmetic;
mod casts;
mod fast_math;
mod law;
mod logic;
mod pieces;
mod shapes;
mod simplify;
mod subnormals;
