//! Passes that remove dead and repeated work.
