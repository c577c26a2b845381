//! Passes that move, merge and cancel changes of layout.

mod convert_layout;
mod elementwise;
mod merge_dilations;
mod merge_pads;
mod moves;
mod simplify_layout;
mod window;
