//! TensorFlow's ops: signatures, type rules, effects and lowerings.
