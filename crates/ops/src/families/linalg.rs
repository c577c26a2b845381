//! Diagonals, bands and factorizations of matrices.
