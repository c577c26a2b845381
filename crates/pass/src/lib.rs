//! The pass API: traits, registry, pipelines and observers.
