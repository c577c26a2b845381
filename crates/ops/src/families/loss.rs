//! Cross-entropies and other measures of a prediction.
