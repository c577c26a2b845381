//! Passes that compute ahead of time what does not depend on the inputs.

mod affine;
mod batch_norms;
mod branches;
mod calls;
mod constants;
mod cost;
mod exactness;
mod layer;
mod weights;
