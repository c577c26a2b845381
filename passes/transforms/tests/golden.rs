use regraft_transforms as _;
use regraft_weights as _;

regraft_testkit::golden!(
    "../../testdata/golden": "add-default-attributes", "backport-concat", "backport-tensor-arrays",
    "freeze-ranges", "fuse-convolutions", "inflate-filters", "insert-prints",
    "make-placeholder", "obfuscate-names", "quantize-ops", "remove-attribute", "remove-ops", "rename-attribute",
    "rename-node", "rename-op", "set-device", "sort-nodes", "strip-controls"
);
