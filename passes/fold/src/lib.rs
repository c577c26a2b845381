//! Passes that compute ahead of time what does not depend on the inputs.

mod batch_norms;
mod branches;
mod constants;
mod layer;
