//! Changes of colour in images.
