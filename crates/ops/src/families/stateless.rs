//! Random numbers that follow from a seed operand.
