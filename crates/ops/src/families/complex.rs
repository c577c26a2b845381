//! Ops that make and take apart complex numbers.
