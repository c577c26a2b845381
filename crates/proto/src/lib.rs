//! TensorFlow's wire schema, with its text and JSON forms.
