use regraft_pipelines as _;

regraft_testkit::golden!(
    "../../testdata/golden": "cse", "dce", "default", "fix-training-flags", "fold-batch-norms", "fold-branches",
    "fold-constants", "freeze", "inference", "prune-controls", "remove-identities", "strip-devices", "strip-training",
    "propagate-constants", "simplify", "ref-to-resource", "resource-to-ref", "state-to-io", "unfreeze"
);
