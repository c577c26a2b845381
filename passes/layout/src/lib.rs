//! Passes that move, merge and cancel changes of layout.
